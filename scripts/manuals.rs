//! Writes each program's man page and shell completions under a `share` folder.

use std::fs;
use std::path::PathBuf;

use clap_complete::Shell;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let share = PathBuf::from(std::env::args_os().nth(1).ok_or("usage: manuals SHARE")?);
    let folder = |name: &str| fs::create_dir_all(share.join(name)).map(|()| share.join(name));
    for mut program in llwhittle::programs::command_lines() {
        let name = program.get_name().to_owned();
        clap_mangen::Man::new(program.clone()).generate_to(folder("man/man1")?)?;
        let shells = [
            (Shell::Bash, "bash-completion/completions"),
            (Shell::Fish, "fish/vendor_completions.d"),
            (Shell::Zsh, "zsh/site-functions"),
        ];
        for (shell, place) in shells {
            clap_complete::generate_to(shell, &mut program, &name, folder(place)?)?;
        }
    }
    Ok(())
}
