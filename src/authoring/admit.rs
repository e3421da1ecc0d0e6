//! Checks a user's rules when they are first loaded, so that a wrong one cannot reach any code.

use super::check::Standing;
use super::subject::{Subject, names_helper};
use super::{diagnose, options_for};
use crate::backend::Backend;
use crate::hash::{Key, key_of};
use crate::{Diagnostic, Options, Place, RuleTrust};
use ranchero_rule_check::Checker;
use ranchero_rule_check::text::Variant;
use ranchero_rules::Library;
use std::io::Write;
use std::path::{Path, PathBuf};

/// The rules, and whole sets of them, that this build of the compiler has passed: a hash on each line.
struct Verdicts {
    path: Option<PathBuf>,
    text: String,
}

impl Verdicts {
    fn open(folder: Option<&Path>) -> Verdicts {
        let path = folder
            .and_then(|folder| Some(folder.join(format!("{:032x}.verdicts", crate::cache::compiler_key().ok()?))));
        Verdicts { text: path.as_ref().and_then(|path| std::fs::read_to_string(path).ok()).unwrap_or_default(), path }
    }

    fn has(&self, key: Key) -> bool {
        self.text.contains(&format!("{key:032x}\n"))
    }

    /// A verdict that cannot be written is only reached again.
    fn add(&self, keys: impl Iterator<Item = Key>) {
        let Some(path) = &self.path else { return };
        let lines: String = keys.map(|key| format!("{key:032x}\n")).collect();
        _ = crate::files::in_new_folder(path, || {
            std::fs::File::options().append(true).create(true).open(path)?.write_all(lines.as_bytes())
        });
    }
}

/// Whether a built-in rule had this name in the first release, or was released later and has been deleted. Users' files
/// outlive the built-in rules: they may disable any of these, and their own rules may have any other name.
pub fn is_released_name(name: &str) -> bool {
    include_str!("released_names.txt").split_whitespace().any(|other| other == name)
}

/// Refuses a second rule of one name, since `--disable-rule` and `explain` could not tell them apart.
pub(super) fn check_names(library: &Library, user_files: usize) -> Result<(), Diagnostic> {
    let place = |rule: u32| {
        let source = &library.rules()[rule as usize];
        Place::new(&library.files()[source.file].name, &library.files()[source.file].text, source.name.start)
    };
    let count = library.rules().len() as u32;
    for rule in (0..count).take_while(|&rule| library.rules()[rule as usize].file < user_files) {
        let Some(other) = (rule + 1..count).find(|&other| library.name(other) == library.name(rule)) else { continue };
        let is_built_in = library.rules()[other as usize].file >= user_files;
        if is_built_in && !is_released_name(library.name(rule)) {
            continue;
        }
        let (at, first) = if is_built_in { (place(rule), place(other)) } else { (place(other), place(rule)) };
        let error = Diagnostic {
            place: Some(at),
            ..Diagnostic::new(format!("there is already a rule named `{}`", library.name(rule)))
        };
        let owner = if is_built_in { "it is built in, from" } else { "the other is at" };
        return Err(error.with_note(format!("{owner} {}:{}; give this one another name", first.file, first.line)));
    }
    Ok(())
}

/// Refuses a rule that the processor can use in no variant, unless a guard says that this is meant.
fn check_opcodes(library: &Library, source: u32) -> Result<(), Diagnostic> {
    let variants = Variant::all(library, source).map_err(diagnose)?;
    let missing =
        variants.iter().filter(|variant| !variant.legend.is_excluded).find_map(|variant| variant.missing_opcode);
    let Some(offset) = missing.filter(|_| !variants.iter().any(Variant::is_available)) else { return Ok(()) };
    let file = &library.files()[library.rules()[source as usize].file];
    let message = format!("{} has no such instruction", library.machine().name());
    let error = Diagnostic { place: Some(Place::new(&file.name, &file.text, offset)), ..Diagnostic::new(message) };
    Err(error.with_note("to leave the rule out there, give it a guard on a feature, such as `if gfx9_insts`"))
}

pub fn admit(backend: &dyn Backend, options: &Options, library: &Library) -> Result<(), Diagnostic> {
    let files = &options.rule_files;
    if files.is_empty() {
        return Ok(());
    }
    let verdicts =
        Verdicts::open(if let RuleTrust::Checked(folder) = &options.rule_trust { folder.as_deref() } else { None });
    let setting = (backend.processor(), &options.features, &options.disabled_rules);
    let whole = key_of(&(&setting, files.iter().map(|file| &file.text).collect::<Vec<_>>()));
    if verdicts.has(whole) {
        return Ok(());
    }
    let own: Vec<u32> =
        (0..).zip(library.rules()).filter(|(_, source)| source.file < files.len()).map(|it| it.0).collect();
    own.iter().try_for_each(|&source| check_opcodes(library, source))?;
    if options.rule_trust == RuleTrust::Trusted {
        return Ok(());
    }
    check_names(library, files.len())?;
    // A rule that has to do with a helper is right or wrong together with the others that do.
    let key = |source: u32| {
        key_of(&(
            &setting,
            library.rules()[source as usize].phase,
            library.body(source),
            names_helper(library, source).then_some(whole),
        ))
    };
    let rules = backend.rules(files, &options.disabled_rules).map_err(diagnose)?;
    let mut subject = Subject::new(options_for(&backend.processor(), options), rules);
    subject.wanted.retain(|&source| !verdicts.has(key(source)));
    for rule in subject.check(&Checker::new(None), &crate::Compiler::with_jobs(1).workers(), &mut Default::default())? {
        let error = rule.error.or_else(|| {
            let message = format!(
                "the rule `{}` has an effect, and none of the kernels that test such rules reaches it",
                rule.name
            );
            (rule.standing == Standing::Untested)
                .then(|| Diagnostic { place: Some(rule.place), ..Diagnostic::new(message) })
        });
        if let Some(error) = error {
            return Err(error.with_note("`--trust-rules` loads rules without testing them"));
        }
    }
    verdicts.add(subject.wanted.iter().map(|&source| key(source)).chain([whole]));
    Ok(())
}
