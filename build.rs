//! Tells the Zend glue which PHP it is built against, and refuses the ones it cannot serve.

use std::error::Error;
use std::process::Command;

use ext_php_rs_build::{
    ApiVersion, PHPInfo, emit_check_cfg, emit_php_cfg_flags, emit_rerun_if_env_changed, find_php,
};

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo:rerun-if-changed=build.rs");
    emit_check_cfg();
    if std::env::var_os("CARGO_FEATURE_EXTENSION").is_none() {
        return Ok(());
    }
    if std::env::var("CARGO_CFG_TARGET_OS").is_ok_and(|system| system == "linux") {
        // A name lookup that timed out may still be running when PHP unloads its extensions.
        println!("cargo:rustc-link-arg-cdylib=-Wl,-z,nodelete");
    }
    if std::env::var("CARGO_CFG_TARGET_POINTER_WIDTH")? != "64" {
        return Err("Oxide Cache needs a 64-bit PHP.".into());
    }
    emit_rerun_if_env_changed();
    let php = PHPInfo::get(&find_php()?)?;
    if php.thread_safety()? {
        return Err("Oxide Cache needs a non-thread-safe (NTS) PHP, and this one is thread-safe (ZTS). \
                    Set PHP and PHP_CONFIG to an NTS build."
            .into());
    }
    emit_php_cfg_flags(ApiVersion::try_from(php.zend_version()?)?);

    let shims = ["src/php/zend/serial.c", "src/php/zend/shutdown.c"];
    shims.iter().for_each(|shim| println!("cargo:rerun-if-changed={shim}"));
    println!("cargo:rerun-if-env-changed=PHP_CONFIG");
    let php_config = std::env::var_os("PHP_CONFIG").unwrap_or("php-config".into());
    let includes = String::from_utf8(Command::new(php_config).arg("--includes").output()?.stdout)?;
    let directories = includes.split_whitespace().filter_map(|flag| flag.strip_prefix("-I"));
    cc::Build::new().files(shims).includes(directories).warnings(false).try_compile("ocp_serial")?;
    Ok(())
}
