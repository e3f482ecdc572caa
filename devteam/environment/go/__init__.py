"""Go projects: their modules, their toolchain, and the results of `go test`."""
