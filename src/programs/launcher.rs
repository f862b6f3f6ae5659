//! The options that send runs to a cluster.

use std::fs;
use std::path::PathBuf;

use interestingness::{Delay, Launcher, Settings};

use super::args::CommonArgs;
use super::console::line;
use crate::trouble::{Explain, Result};

#[derive(clap::Args, Clone, Debug, Default)]
#[command(next_help_heading = "Running and reporting", about = None, long_about = None)]
pub struct LauncherArgs {
    /// Start every build and test with this command, such as 'srun -N1 -n1 --exact'
    #[arg(long, value_name = "CMD", requires = "work_dir")]
    launcher: Option<String>,

    /// Keep working files in this folder. With --launcher, every node must see it
    #[arg(long, value_name = "DIR")]
    work_dir: Option<PathBuf>,
}

impl LauncherArgs {
    pub fn is_set(&self) -> bool {
        self.launcher.is_some()
    }

    pub fn work_dir(&self) -> Result<Option<PathBuf>> {
        let absolute = |folder: &PathBuf| {
            let absolute = fs::create_dir_all(folder).and_then(|()| folder.canonicalize());
            absolute.with_context(|| format!("cannot create --work-dir {}", folder.display()))
        };
        self.work_dir.as_ref().map(absolute).transpose()
    }

    /// Creates the work folder, and adds it and the launcher to the common settings.
    pub fn settings(&self, common: &CommonArgs) -> Result<Settings> {
        let mut settings = common.settings();
        if let Some(launcher) = &self.launcher {
            let words = (shlex::split(launcher).filter(|words| !words.is_empty())).context(
                "--launcher needs a command with balanced quotes, such as 'srun -N1 -n1 --exact'",
            )?;
            settings.launcher = Launcher {
                words: words.into_iter().map(Into::into).collect(),
                takes_node_memory: common.memory_limit.is_none(),
                on_delay: (!common.quiet).then_some(tell),
                ..Launcher::default()
            };
        }
        Ok(Settings { work_dir: self.work_dir()?, ..settings })
    }
}

fn tell(delay: Delay) {
    line(match delay {
        Delay::Queued(time) => {
            format!(
                "a job has waited in the launcher's queue for {}",
                humantime::format_duration(time)
            )
        }
        Delay::Refused(complaint) => {
            format!("waiting to try the launcher again, as {complaint}")
        }
    });
}
