fn main() -> std::process::ExitCode {
    llwhittle::programs::bisect_pass()
}
