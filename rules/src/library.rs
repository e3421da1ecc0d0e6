//! The rules for one processor, in buckets by phase and root operation. A bucket is made ready when first needed.

use crate::language::alternation::Template;
use crate::language::outline::{Statement, statements};
use crate::language::{Scope, compile, parse};
use crate::precompiled::{Candidate, Image, decode};
use crate::rule::{Rule, helper_index};
use crate::{Machine, Phase};
use ranchero_ir::{Error, Location, Op};
use serde::{Deserialize, Serialize};
use std::borrow::Cow;
use std::hash::{Hash, Hasher};
use std::ops::Range;
use std::sync::{Arc, OnceLock};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct RuleFile {
    pub name: Cow<'static, str>,
    pub text: Cow<'static, str>,
}

/// Makes a [`RuleFile`] of each path, which is relative to the calling crate.
#[macro_export]
macro_rules! rule_files {
    ($($path:literal),* $(,)?) => {
        &[$($crate::RuleFile {
            name: ::std::borrow::Cow::Borrowed($path),
            text: ::std::borrow::Cow::Borrowed(include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/", $path))),
        }),*]
    };
}

/// A mistake in a rule file. The error's location is an offset into that file.
#[derive(Clone, Debug)]
pub struct RuleError {
    pub file: RuleFile,
    pub error: Error,
}

impl From<RuleError> for Error {
    fn from(RuleError { file, error }: RuleError) -> Error {
        let line = file.text.bytes().take(error.location.0 as usize).filter(|&byte| byte == b'\n').count() + 1;
        Error::internal(Location::default(), format!("{}:{line}: {}", file.name, error.message))
    }
}

/// A rule's place in its file.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RuleSource {
    pub file: usize,
    pub name: Range<usize>,
    pub body: Range<usize>,
    pub phase: Phase,
}

/// Names a bucket, in the same way in every run of one build of the compiler with the same helpers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct BucketId(pub u32);

impl BucketId {
    /// A helper's rules apply in every phase. `None` is for the conversions between forms.
    #[inline]
    pub fn new(phase: Phase, op: Option<Op>) -> BucketId {
        let phase = if op.and_then(helper_index).is_some() { Phase::Simplify } else { phase };
        BucketId((op.map_or(0, |op| op.index() + 1) * Phase::ALL.len() + phase as usize) as u32)
    }
}

#[derive(Default)]
struct Bucket {
    /// The rules to compile from their text, which come before the others.
    sources: Vec<u32>,
    precompiled: &'static [u8],
    rules: OnceLock<Result<Vec<Candidate>, Box<RuleError>>>,
}

pub struct Library {
    machine: Arc<dyn Machine>,
    files: Vec<RuleFile>,
    helpers: Vec<String>,
    /// The rules that were read as text, and the image's, still encoded, whose files come after `text_count` others.
    text_sources: Vec<RuleSource>,
    image_sources: &'static [u8],
    text_count: usize,
    sources: OnceLock<Vec<RuleSource>>,
    /// By [`BucketId`]: an index into `buckets`, whose first is empty.
    index: Vec<u32>,
    buckets: Vec<Bucket>,
    /// The number of each rule of the image, unless it is disabled.
    numbers: Vec<Option<u32>>,
}

impl Library {
    /// Earlier files and rules are tried first. The rules named in `disabled` are left out.
    pub fn new(machine: Arc<dyn Machine>, files: Vec<RuleFile>, disabled: &[String]) -> Result<Library, RuleError> {
        Library::with_image(machine, files, disabled, None)
    }

    /// The same, where `image` is what [`write_images`](crate::write_images) made of the last so many files.
    pub fn with_image(
        machine: Arc<dyn Machine>,
        files: Vec<RuleFile>,
        disabled: &[String],
        image: Option<(usize, &'static [u8])>,
    ) -> Result<Library, RuleError> {
        let text_count = files.len() - image.map_or(0, |(count, _)| count);
        let image =
            image.map_or_else(|| Image { helpers: vec!["spread"], ..Image::default() }, |(_, bytes)| decode(bytes));
        let mut helpers: Vec<String> = image.helpers.into_iter().map(str::to_owned).collect();
        let (mut sources, mut roots) = (Vec::new(), Vec::new());
        for (index, file) in files[..text_count].iter().enumerate() {
            let mut phase = None;
            for statement in statements(&file.text) {
                let fail = |error| RuleError { file: file.clone(), error };
                match statement.map_err(fail)? {
                    (_, Statement::Phase(next)) => phase = Some(next),
                    (_, Statement::Helper(name)) => helpers.push(name.to_owned()),
                    (_, Statement::Rule(rule)) if disabled.iter().any(|name| name == rule.name) => {}
                    (start, Statement::Rule(rule)) => {
                        let message =
                            "a rule needs a phase; put `phase simplify;`, `phase select;` or `phase fold;` above it";
                        let phase = phase.ok_or_else(|| fail(Error::new(Location(start as u32), message)))?;
                        sources.push(RuleSource {
                            file: index,
                            name: start..start + rule.name.len(),
                            body: rule.body,
                            phase,
                        });
                        roots.push(rule.root);
                    }
                }
            }
        }
        let scope = Scope { machine: &*machine, helpers: &helpers };
        let (mut index, mut buckets) = (Vec::new(), Vec::with_capacity(image.buckets.len() + 1));
        buckets.push(Bucket::default());
        for &(id, precompiled) in image.buckets.iter().rev() {
            open(&mut index, &mut buckets, id).precompiled = precompiled;
        }
        let mut word = String::new();
        for (number, (source, root)) in sources.iter().zip(roots).enumerate() {
            let mut file_under = |op: Option<Op>| {
                let listed = &mut open(&mut index, &mut buckets, BucketId::new(source.phase, op)).sources;
                if listed.last() != Some(&(number as u32)) {
                    listed.push(number as u32);
                }
            };
            let Some(root) = root else {
                file_under(None);
                continue;
            };
            let location = Location(source.body.start as u32 + 1);
            let fail = |message| RuleError { file: files[source.file].clone(), error: Error::new(location, message) };
            let template = Template::new(root).map_err(|error| fail(error.message))?;
            for variant in 0..template.count() {
                template.write(variant, &mut word);
                file_under(Some(root_op(scope, &word).ok_or_else(|| fail(format!("unknown operation `{word}`")))?));
            }
        }
        let named: Vec<RuleSource> = if disabled.is_empty() { Vec::new() } else { decode(image.sources) };
        let is_disabled =
            |it: &RuleSource| disabled.iter().any(|name| *name == files[text_count + it.file].text[it.name.clone()]);
        let mut free = sources.len() as u32..;
        let number = |rule| if named.get(rule).is_some_and(is_disabled) { None } else { free.next() };
        let numbers = (0..image.rule_count).map(number).collect();
        let (text_sources, image_sources, sources) = (sources, image.sources, OnceLock::new());
        Ok(Library {
            machine,
            files,
            helpers,
            text_sources,
            image_sources,
            text_count,
            sources,
            index,
            buckets,
            numbers,
        })
    }

    pub fn machine(&self) -> &dyn Machine {
        &*self.machine
    }

    pub fn scope(&self) -> Scope<'_> {
        Scope { machine: &*self.machine, helpers: &self.helpers }
    }

    pub fn files(&self) -> &[RuleFile] {
        &self.files
    }

    pub fn rules(&self) -> &[RuleSource] {
        self.sources.get_or_init(|| {
            let enabled = decode::<Vec<RuleSource>>(self.image_sources)
                .into_iter()
                .zip(&self.numbers)
                .filter(|(_, number)| number.is_some());
            let built_in = enabled.map(|(source, _)| RuleSource { file: self.text_count + source.file, ..source });
            self.text_sources.iter().cloned().chain(built_in).collect()
        })
    }

    /// A user's rule is found without decoding the built-in ones.
    fn source(&self, number: u32) -> &RuleSource {
        self.text_sources.get(number as usize).unwrap_or_else(|| &self.rules()[number as usize])
    }

    pub fn name(&self, source: u32) -> &str {
        let source = self.source(source);
        &self.files[source.file].text[source.name.clone()]
    }

    pub fn body(&self, source: u32) -> &str {
        let source = self.source(source);
        &self.files[source.file].text[source.body.clone()]
    }

    #[inline]
    fn bucket_at(&self, id: BucketId) -> &Bucket {
        &self.buckets[self.index.get(id.0 as usize).map_or(0, |&index| index as usize)]
    }

    #[inline]
    pub(crate) fn ready_bucket(&self, id: BucketId) -> Option<&[Candidate]> {
        self.bucket_at(id).rules.get()?.as_deref().ok()
    }

    pub(crate) fn bucket(&self, id: BucketId) -> Result<&[Candidate], &RuleError> {
        let bucket = self.bucket_at(id);
        let make_ready = || {
            let mut rules = Vec::new();
            bucket.sources.iter().try_for_each(|&source| self.compile(source, Some(id), &mut rules))?;
            Ok(rules
                .into_iter()
                .map(Candidate::from)
                .chain(Candidate::decode_all(bucket.precompiled, &self.numbers))
                .collect())
        };
        bucket.rules.get_or_init(make_ready).as_deref().map_err(Box::as_ref)
    }

    /// Feeds the hasher all that decides what the bucket's rules do, apart from the processor and the compiler's build.
    pub fn hash_bucket(&self, id: BucketId, hasher: &mut impl Hasher) {
        for variants in self.bucket(id).unwrap_or_default().chunk_by(|a, b| a.source == b.source) {
            match variants[0].encoded {
                [] => self.body(variants[0].source).split_whitespace().for_each(|word| word.hash(hasher)),
                built_in => built_in.hash(hasher),
            }
            hasher.write_u8(b';');
        }
    }

    /// Appends the variants of a rule that can apply on this processor, or those of them that belong in one bucket.
    pub fn compile(&self, source: u32, only: Option<BucketId>, rules: &mut Vec<Rule>) -> Result<(), RuleError> {
        let RuleSource { file, ref body, phase, .. } = *self.source(source);
        let fail = |error: Error, offset: usize| {
            let location = Location((body.start + offset) as u32);
            RuleError { file: self.files[file].clone(), error: Error { location, ..error } }
        };
        let template =
            Template::new(self.body(source)).map_err(|error| fail(error.clone(), error.location.0 as usize))?;
        let mut text = String::new();
        for variant in 0..template.count() {
            template.write(variant, &mut text);
            let root = || crate::language::outline::root(&text, 0).and_then(|root| root_op(self.scope(), root));
            if template.count() > 1 && only.is_some_and(|id| id != BucketId::new(phase, root())) {
                continue;
            }
            let compiled = parse(&text).and_then(|syntax| compile(&syntax, phase, source, self.scope()));
            let locate = |error: Error| fail(error.clone(), template.source_offset(variant, error.location.0 as usize));
            rules.extend(compiled.map_err(locate)?.map(|rule| Rule { variant: variant as u16, ..rule }));
        }
        Ok(())
    }

    /// Compiles every rule, to find the mistakes in them.
    pub fn compile_all(&self) -> Result<Vec<Rule>, RuleError> {
        let mut rules = Vec::new();
        (0..self.rules().len() as u32).try_for_each(|source| self.compile(source, None, &mut rules)).map(|()| rules)
    }
}

fn open<'a>(index: &mut Vec<u32>, buckets: &'a mut Vec<Bucket>, id: BucketId) -> &'a mut Bucket {
    let id = id.0 as usize;
    index.resize(index.len().max(id + 1), 0);
    if index[id] == 0 {
        index[id] = buckets.len() as u32;
        buckets.push(Bucket::default());
    }
    &mut buckets[index[id] as usize]
}

/// An alternation may have put more after the operation's name.
fn root_op(scope: Scope, text: &str) -> Option<Op> {
    scope.typed_operation(text.split_whitespace().next()?).map(|(op, _)| op)
}
