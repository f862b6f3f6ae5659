fn main() -> std::process::ExitCode {
    llwhittle::programs::repro()
}
