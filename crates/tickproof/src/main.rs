fn main() -> std::process::ExitCode {
    tickproof::cli::main()
}
