use std::process::ExitCode;

fn main() -> ExitCode {
    llwhittle::repro::main()
}
