//! A fast compiler from LLVM IR text to machine code for AMD's R600 and GCN GPUs.
//!
//! A [`Compiler`] takes text and returns bytes or diagnostics. It remembers every function, so a driver or a JIT
//! that keeps one pays only for what changed between calls.
//!
//! ```
//! use ranchero::{Compiler, Options, OutputKind};
//!
//! let text = r#"
//!     target triple = "amdgcn-amd-amdhsa"
//!     define amdgpu_kernel void @answer(ptr addrspace(1) %out) {
//!       store i32 42, ptr addrspace(1) %out
//!       ret void
//!     }"#;
//! let options = Options { output: OutputKind::Loadable, ..Options::for_processor("gfx900") };
//! let mut compiler = Compiler::new();
//! let output = compiler.compile("answer.ll", text, &options)?;
//! assert!(output.bytes.starts_with(b"\x7fELF"));
//! assert_eq!(output.kernels[0].name, "answer");
//!
//! // Nothing runs again for a comment.
//! compiler.compile("answer.ll", format!("; edited\n{text}"), &options)?;
//! assert!(compiler.take_executed().is_empty());
//! # Ok::<(), ranchero::Diagnostics>(())
//! ```

pub mod authoring;
mod backend;
mod bisect;
mod build;
mod cache;
mod compiler;
mod diagnostic;
mod fault;
pub mod files;
mod golden;
mod hash;
mod options;

pub use backend::processors;
pub use bisect::{Application, Culprit, bisect};
pub use build::{BuildReport, Builder, KernelChange, Project};
pub use cache::{Cache, CacheStats, DEFAULT_CACHE_BYTES};
pub use compiler::{Compiler, Executed, KernelReport, Output, Stage};
pub use diagnostic::{Diagnostic, Diagnostics, Place};
pub use fault::silence_contained_panics;
pub use golden::Golden;
pub use options::{Inspection, Options, OutputKind, RuleTrust};
pub use ranchero_rules::RuleFile;
