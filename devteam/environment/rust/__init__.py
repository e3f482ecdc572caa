"""Rust projects: their crates, their toolchain, and the results of `cargo test`."""
