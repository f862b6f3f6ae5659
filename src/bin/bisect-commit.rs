fn main() -> std::process::ExitCode {
    llwhittle::cli::main(llwhittle::bisect::commits::run)
}
