//! What a caller may choose about a compilation.

use ranchero_ir::Module;
use ranchero_passes::table::Need;
use ranchero_rules::RuleFile;

/// The form of the result.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum OutputKind {
    /// Text in llc's syntax.
    Assembly,
    /// A relocatable ELF file.
    #[default]
    Object,
    /// The shared object that the ROCm loader takes. Triples other than `amdhsa` have none, and get an `Object`.
    Loadable,
}

/// What happens to the user's rules before they are used.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum RuleTrust {
    /// They are tested, and a wrong one is an error. With a folder, each is tested only once.
    Checked(Option<std::path::PathBuf>),
    Trusted,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Options {
    /// Such as `amdgcn-amd-amdhsa`. The module's, if left out.
    pub triple: Option<String>,
    /// `amdgcn` or `r600`, in place of the first part of the triple.
    pub architecture: Option<String>,
    /// A name or a target ID, such as `gfx906:xnack-`. The functions' `target-cpu`, if left out.
    pub processor: Option<String>,
    /// As in llc's `-mattr`, such as `+xnack`.
    pub features: Vec<String>,
    /// For `amdhsa`, where the module names none: 4, 5 or 6.
    pub code_object_version: Option<u8>,
    pub output: OutputKind,
    /// Runs the optional passes.
    pub optimize: bool,
    /// The argument layout of LLVM 4 to 6.
    pub widen_kernel_arguments: bool,
    pub max_vgprs: Option<u32>,
    pub max_sgprs: Option<u32>,
    pub skipped_passes: Vec<String>,
    /// Rules that are tried before the built-in ones.
    pub rule_files: Vec<RuleFile>,
    pub rule_trust: RuleTrust,
    pub disabled_rules: Vec<String>,
    pub inspection: Inspection,
}

impl Default for Options {
    fn default() -> Self {
        Options {
            triple: None,
            architecture: None,
            processor: None,
            features: Vec::new(),
            code_object_version: None,
            output: OutputKind::default(),
            optimize: true,
            widen_kernel_arguments: false,
            max_vgprs: None,
            max_sgprs: None,
            skipped_passes: Vec::new(),
            rule_files: Vec::new(),
            rule_trust: RuleTrust::Checked(None),
            disabled_rules: Vec::new(),
            inspection: Inspection::default(),
        }
    }
}

impl Options {
    pub fn for_processor(processor: &str) -> Options {
        Options { processor: Some(processor.to_owned()), ..Options::default() }
    }

    /// The passes that may be skipped on the target that the options name; none if they name no target.
    pub fn optional_passes(&self) -> Vec<&'static str> {
        let passes =
            crate::backend::choose(self, &Module::default()).map(|backend| backend.passes()).unwrap_or_default();
        passes.into_iter().filter(|pass| pass.need == Need::Optional).map(|pass| pass.name).collect()
    }

    /// The arguments of `ranchero compile` that give the same code.
    pub fn to_arguments(&self, processor: &str) -> String {
        let mut words = vec![format!("-mcpu={processor}")];
        words.extend(self.triple.iter().map(|triple| format!("-mtriple={triple}")));
        words.extend(self.architecture.iter().map(|family| format!("-march={family}")));
        words.extend(self.features.iter().map(|feature| format!("-mattr={feature}")));
        words.extend(self.code_object_version.map(|version| format!("--amdhsa-code-object-version={version}")));
        words.extend((!self.optimize).then(|| "-O0".to_owned()));
        words.extend(self.widen_kernel_arguments.then(|| "--kernarg-abi=widened".to_owned()));
        words.extend(self.max_vgprs.map(|count| format!("--max-vgprs={count}")));
        words.extend(self.max_sgprs.map(|count| format!("--max-sgprs={count}")));
        words.extend(self.skipped_passes.iter().map(|pass| format!("--skip-pass={pass}")));
        words.extend(self.rule_files.iter().map(|file| format!("--rules={}", file.name)));
        words.extend((self.rule_trust == RuleTrust::Trusted).then(|| "--trust-rules".to_owned()));
        words.extend(self.disabled_rules.iter().map(|rule| format!("--disable-rule={rule}")));
        words.iter().map(|word| shlex::try_quote(word).unwrap_or_default()).collect::<Vec<_>>().join(" ")
    }
}

/// Ways to watch the passes, which change no code.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Inspection {
    /// Checks each function after every pass.
    pub verify: bool,
    pub print_after: Vec<String>,
    pub print_after_all: bool,
    /// Makes the output each function's text after this pass.
    pub stop_after: Option<String>,
    pub time_passes: bool,
    /// Lists the rules whose results were taken.
    pub trace_rules: bool,
    /// Adds each instruction's bytes to assembly.
    pub show_encoding: bool,
}
