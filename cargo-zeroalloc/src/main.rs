fn main() -> std::process::ExitCode {
    cargo_zeroalloc::main()
}
