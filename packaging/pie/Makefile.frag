.PHONY: $(phplibdir)/ocp.so
$(phplibdir)/ocp.so:
	PHP="$(PHP_EXECUTABLE)" PHP_CONFIG="$(OCP_PHP_CONFIG)" "$(CARGO)" build --release --locked \
		--manifest-path "$(srcdir)/../../Cargo.toml" --target-dir "$(builddir)/target"
	mkdir -p "$(phplibdir)"
	cp "$(builddir)/target/release/libocp.so" "$@"
