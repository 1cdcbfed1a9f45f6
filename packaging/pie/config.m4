dnl The source build for PIE, which runs phpize, configure and make here. Cargo does the work.

PHP_ARG_ENABLE([ocp], [whether to enable Oxide Cache],
  [AS_HELP_STRING([--enable-ocp], [Enable Oxide Cache])], [yes])

if test "$PHP_OCP" != no; then
  AC_PATH_PROG([CARGO], [cargo], [no], [$PATH:${CARGO_HOME:-$HOME/.cargo}/bin])
  if test "$CARGO" = no; then
    AC_MSG_ERROR([Rust 1.100 or later is not installed; see https://rustup.rs])
  fi

  OCP_PHP_CONFIG=$(command -v "$PHP_CONFIG")
  PHP_MODULES="$PHP_MODULES \$(phplibdir)/ocp.so"
  PHP_SUBST([CARGO])
  PHP_SUBST([OCP_PHP_CONFIG])
  PHP_ADD_MAKEFILE_FRAGMENT([$abs_srcdir/Makefile.frag], [$abs_srcdir], [$abs_builddir])
fi
