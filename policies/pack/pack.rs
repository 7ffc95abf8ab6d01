//! `pack MODULE COMPONENT` wraps a core module that was built with wit-bindgen as a component.
//!
//! An example target, so that `toolgate` stays the workspace's only binary and
//! `cargo install --git` needs no package name.

use anyhow::{Context, Result, bail};
use std::{env, fs};

fn main() -> Result<()> {
    let args: Vec<String> = env::args().skip(1).collect();
    let [module, component] = args.as_slice() else {
        bail!("usage: pack MODULE COMPONENT");
    };
    let bytes = fs::read(module).with_context(|| format!("cannot read {module}"))?;
    let packed =
        wit_component::ComponentEncoder::default().validate(true).module(&bytes)?.encode()?;
    fs::write(component, packed).with_context(|| format!("cannot write {component}"))
}
