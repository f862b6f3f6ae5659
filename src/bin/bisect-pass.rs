use std::process::ExitCode;

fn main() -> ExitCode {
    llwhittle::bisect::passes::cli::main()
}
