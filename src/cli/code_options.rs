//! The options that decide the code, which every command that compiles has in common.

use super::environment::cache_folder;
use clap::{Args, ValueEnum};
use ranchero::{Diagnostic, Options, RuleTrust, files};
use std::path::PathBuf;

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum KernargAbi {
    /// Each argument takes its own size
    Natural,
    /// i8, i16 and half take 32 bits, as in LLVM 4 to 6
    Widened,
}

#[derive(Args, Clone)]
#[command(next_help_heading = "Code generation")]
pub struct CodeOptions {
    /// The target triple, in place of the module's
    #[arg(long, value_name = "TRIPLE")]
    mtriple: Option<String>,
    /// The family, in place of the triple's
    #[arg(long, value_parser = ["amdgcn", "r600"])]
    march: Option<String>,
    /// Features to turn on or off, such as +xnack
    #[arg(long, value_name = "+A,-B", value_delimiter = ',', allow_hyphen_values = true)]
    mattr: Vec<String>,
    /// 0 runs only the required passes; 1, 2 and 3 run all
    #[arg(short = 'O', value_name = "LEVEL", value_parser = clap::value_parser!(u8).range(0..=3))]
    level: Option<u8>,
    /// The layout of kernel arguments
    #[arg(long, value_name = "ABI")]
    kernarg_abi: Option<KernargAbi>,
    /// The code object version, where the module names none
    #[arg(long, value_name = "4|5|6", value_parser = clap::value_parser!(u8).range(4..=6))]
    amdhsa_code_object_version: Option<u8>,
    /// Spill rather than use more VGPRs than this
    #[arg(long, value_name = "N")]
    max_vgprs: Option<u32>,
    /// Spill rather than use more SGPRs than this
    #[arg(long, value_name = "N")]
    max_sgprs: Option<u32>,
    /// Leave out an optional pass
    #[arg(long, value_name = "PASS", value_delimiter = ',')]
    skip_pass: Vec<String>,
    /// Load rules beside the built-in ones
    #[arg(long, value_name = "FILE")]
    pub rules: Vec<PathBuf>,
    /// Load those rules without testing them
    #[arg(long)]
    trust_rules: bool,
    /// Turn a rule off
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    disable_rule: Vec<String>,
    /// Check each function after every pass
    #[arg(long)]
    verify_machineinstrs: bool,
}

impl CodeOptions {
    /// Changes in `options` what the command line names.
    pub fn apply(&self, options: Options) -> Result<Options, Diagnostic> {
        let rule_files = self.rules.iter().map(|path| files::read_rules(path)).collect::<Result<_, _>>()?;
        Ok(Options { rule_files, ..self.apply_all_but_rule_files(options) })
    }

    pub fn apply_all_but_rule_files(&self, mut options: Options) -> Options {
        options.triple = self.mtriple.clone().or(options.triple);
        options.architecture = self.march.clone();
        options.features.extend(self.mattr.iter().filter(|feature| !feature.is_empty()).cloned());
        options.optimize = self.level.map_or(options.optimize, |level| level != 0);
        options.widen_kernel_arguments =
            self.kernarg_abi.map_or(options.widen_kernel_arguments, |it| it == KernargAbi::Widened);
        options.code_object_version = self.amdhsa_code_object_version.or(options.code_object_version);
        options.max_vgprs = self.max_vgprs.or(options.max_vgprs);
        options.max_sgprs = self.max_sgprs.or(options.max_sgprs);
        options.skipped_passes.extend_from_slice(&self.skip_pass);
        options.inspection.verify |= self.verify_machineinstrs;
        options.rule_trust = if self.trust_rules { RuleTrust::Trusted } else { RuleTrust::Checked(cache_folder()) };
        options.disabled_rules.extend_from_slice(&self.disable_rule);
        options
    }
}
