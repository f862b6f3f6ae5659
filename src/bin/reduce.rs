fn main() -> std::process::ExitCode {
    llwhittle::reduce::main()
}
