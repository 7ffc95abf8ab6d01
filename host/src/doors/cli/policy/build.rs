//! `toolgate policy build`.

use std::io;
use std::path::PathBuf;
use std::process::ExitCode;

use crate::Places;
use crate::tools::authoring;
use anyhow::Result;

#[derive(clap::Args)]
pub struct Args {
    /// The project
    #[arg(default_value = ".")]
    dir: PathBuf,
}

pub fn run(args: &Args, places: &Places) -> Result<ExitCode> {
    let inspection = authoring::build(&args.dir, &super::sandbox(places)?)?;
    super::inspect::show(&mut io::stdout(), &args.dir.join(authoring::COMPONENT), &inspection)?;
    Ok(ExitCode::SUCCESS)
}
