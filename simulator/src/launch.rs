//! Launch files: which kernel to run, on what grid and arguments, and what to expect of it.

use crate::graphics::{ImageAttributes, Sampler, Shader};
use crate::{Element, Fault, Tolerance};
use ranchero_ir::meaning::{from_f64, to_f64};
use ranchero_ir::{Type, sign_extend};
use serde::Deserialize;
use serde_json::Value;

const MAX_BUFFER_BYTES: usize = 1 << 28;
const MAX_GROUP_SIZE: u64 = 1024;

#[derive(Clone, Debug)]
pub struct LaunchFile {
    pub launches: Vec<Launch>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Launch {
    #[serde(default)]
    pub name: String,
    pub kernel: String,
    #[serde(default = "one")]
    pub dimensions: u32,
    /// Work-items in the grid and in a group.
    #[serde(default = "ones")]
    pub global: [u32; 3],
    #[serde(default = "ones")]
    pub local: [u32; 3],
    #[serde(default)]
    pub offset: [u64; 3],
    #[serde(default, rename = "args")]
    pub arguments: Vec<Argument>,
    /// Bytes of LDS after the kernel's own.
    #[serde(default)]
    pub dynamic_local: u32,
    /// Bytes for each work-item, where the kernel declares a dynamic stack.
    #[serde(default = "default_stack")]
    pub stack: u32,
    #[serde(default)]
    pub image_layout: ImageLayout,
    pub shader: Option<Shader>,
    /// The instructions after which it is stopped, since it may never end.
    #[serde(default = "default_limit")]
    pub limit: u64,
    /// Under XNACK, a clause of vector loads must be safe to replay however long it is. llc's are not always.
    #[serde(default)]
    pub whole_clauses: bool,
    /// Processors that it does not apply to.
    #[serde(default)]
    pub skip: Vec<String>,
}

fn one() -> u32 {
    1
}

fn ones() -> [u32; 3] {
    [1; 3]
}

fn default_limit() -> u64 {
    crate::INSTRUCTION_LIMIT
}

fn default_stack() -> u32 {
    1024
}

/// Memory that the kernel is given, and that is read back afterwards.
#[derive(Clone, Debug)]
pub struct Contents {
    pub element: Element,
    pub bytes: Vec<u8>,
    /// The bits of the first elements afterwards. `None` is any value.
    pub expected: Vec<Option<u64>>,
    pub tolerance: Tolerance,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "ArgumentText")]
pub enum Argument {
    Buffer(Contents),
    /// Passed by value. Its size is a power of two, unless it stands for a structure.
    Value(Element, Vec<u8>),
    /// That many bytes of LDS.
    Local(u32),
    Null,
    /// An R600 image, of which a kernel can only ask the attributes.
    Image(ImageAttributes),
    /// The last three are GCN's. A kernel gets the address of their descriptor, and a shader the descriptor itself.
    Texels(Contents, ImageAttributes),
    Sampler(Sampler),
    /// A buffer with the stride of its records, which is zero for a raw one.
    Resource(Contents, u32),
}

/// Where an R600 kernel finds the attributes of its images.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ImageLayout {
    /// After the other implicit arguments, for `llvm.AMDGPU.get.image.*`.
    #[default]
    Implicit,
    /// After each image's own argument, for `llvm.OpenCL.image.get.*`.
    Inline,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ArgumentText {
    buffer: Option<Element>,
    value: Option<Element>,
    local: Option<u32>,
    null: Option<bool>,
    image: Option<ImageAttributes>,
    sampler: Option<Sampler>,
    stride: Option<u32>,
    count: Option<usize>,
    #[serde(default)]
    data: Vec<Value>,
    #[serde(default)]
    expect: Vec<Value>,
    ulp: Option<f64>,
    abs: Option<f64>,
}

impl ArgumentText {
    fn contents(&self, element: Element, count: usize) -> Result<Contents, Fault> {
        if count > MAX_BUFFER_BYTES / element.bytes() {
            return Err(format!("an argument may have at most {MAX_BUFFER_BYTES} bytes"));
        } else if self.data.len().max(self.expect.len()) > count {
            return Err(format!("there are more values than the argument's {count} elements"));
        }
        let mut bytes = vec![0; count * element.bytes()];
        for (place, value) in bytes.chunks_exact_mut(element.bytes()).zip(&self.data) {
            crate::memory::to_bytes(element.bits_of(value)?, place);
        }
        let expected = self.expect.iter().map(|value| (!value.is_null()).then(|| element.bits_of(value)).transpose());
        let tolerance = self.abs.map_or(Tolerance::Ulps(self.ulp.unwrap_or(0.0) as u64), Tolerance::Absolute);
        Ok(Contents { element, bytes, expected: expected.collect::<Result<_, _>>()?, tolerance })
    }
}

impl TryFrom<ArgumentText> for Argument {
    type Error = Fault;

    fn try_from(text: ArgumentText) -> Result<Argument, Fault> {
        let given = text.data.len().max(text.expect.len());
        let is_memory = text.buffer.is_some() || text.image.is_some();
        let kinds =
            [is_memory, text.value.is_some(), text.local.is_some(), text.null == Some(true), text.sampler.is_some()];
        if kinds.into_iter().filter(|&is_given| is_given).count() != 1 {
            return Err("an argument is one of `buffer`, `value`, `local`, `null`, `image` and `sampler`".into());
        }
        let buffer = |element| text.contents(element, text.count.unwrap_or(given));
        Ok(match text {
            ArgumentText { buffer: Some(element), image: Some(image), .. } => {
                Argument::Texels(text.contents(element, image.element_count()?)?, image)
            }
            ArgumentText { stride: Some(0x4000..), .. } => return Err("a `stride` must be below 16384".into()),
            ArgumentText { buffer: Some(element), stride: Some(stride), .. } => {
                Argument::Resource(buffer(element)?, stride)
            }
            ArgumentText { buffer: Some(element), .. } => Argument::Buffer(buffer(element)?),
            ArgumentText { value: Some(_), .. } if given == 0 => return Err("a `value` needs `data`".into()),
            ArgumentText { value: Some(element), .. } => {
                Argument::Value(element, text.contents(element, if given == 3 { 4 } else { given })?.bytes)
            }
            ArgumentText { local: Some(bytes), .. } => Argument::Local(bytes),
            ArgumentText { image: Some(attributes), .. } => Argument::Image(attributes),
            ArgumentText { sampler: Some(sampler), .. } => Argument::Sampler(sampler),
            _ => Argument::Null,
        })
    }
}

impl Argument {
    pub fn contents(&self) -> Option<&Contents> {
        match self {
            Argument::Buffer(contents) | Argument::Texels(contents, _) | Argument::Resource(contents, _) => {
                Some(contents)
            }
            _ => None,
        }
    }

    /// As the drivers of LLVM 4 to 6 write it: a scalar of 8 or 16 bits takes 32, and a half is a float.
    pub(crate) fn widen(&mut self) {
        let Argument::Value(element, bytes) = self else { return };
        if bytes.len() == element.bytes() && bytes.len() < 4 {
            let (ty, bits) = (element.ty(), crate::memory::from_bytes(bytes));
            let (wide, bits) = match element {
                Element::F16 => (Element::F32, from_f64(Type::F32, to_f64(ty, bits))),
                _ if element.is_signed() => (Element::I32, sign_extend(bits, ty.bits()) as u64),
                _ => (Element::U32, bits),
            };
            *self = Argument::Value(wide, (bits as u32).to_le_bytes().to_vec());
        }
    }
}

impl LaunchFile {
    pub fn parse(text: &str) -> Result<LaunchFile, Fault> {
        #[derive(Deserialize)]
        struct Text {
            launches: Vec<Launch>,
        }
        let text: Text =
            serde_json::from_str(text.trim_start_matches('\u{feff}')).map_err(|error| error.to_string())?;
        let mut launches = text.launches;
        for launch in launches.iter_mut().filter(|launch| launch.name.is_empty()) {
            launch.name = launch.kernel.clone();
        }
        Ok(LaunchFile { launches })
    }
}

/// The explicit arguments as a kernel sees them.
pub(crate) struct PackedArguments {
    /// One entry for each argument.
    pub values: Vec<Vec<u8>>,
    /// The LDS of a group: the kernel's own, then the launch's.
    pub lds_bytes: u32,
}

impl PackedArguments {
    /// The values one after another, each aligned to its size.
    pub fn natural_layout(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        for value in &self.values {
            bytes.resize(bytes.len().next_multiple_of(1 << value.len().trailing_zeros().min(7)), 0);
            bytes.extend(value);
        }
        bytes
    }
}

impl Launch {
    pub fn group_counts(&self) -> [u32; 3] {
        [0, 1, 2].map(|axis| self.global[axis].div_ceil(self.local[axis]))
    }

    pub(crate) fn check_grid(&self) -> Result<(), Fault> {
        let group_size = self.local.iter().fold(1, |size: u64, &side| size.saturating_mul(side.into()));
        if !(1..=MAX_GROUP_SIZE).contains(&group_size) {
            return Err(format!("a work-group must have 1 to {MAX_GROUP_SIZE} work-items"));
        }
        if (1..=3).contains(&self.dimensions) { Ok(()) } else { Err("`dimensions` must be 1, 2 or 3".into()) }
    }

    /// `addresses` has an entry for each argument.
    pub(crate) fn pack_arguments(&self, addresses: &[u64], pointer_bytes: usize, static_lds: u32) -> PackedArguments {
        let mut lds_bytes = static_lds.saturating_add(self.dynamic_local);
        let value = |(argument, address): (&Argument, &u64)| match argument {
            Argument::Value(_, bytes) => bytes.clone(),
            Argument::Local(bytes) => {
                let offset = lds_bytes.min(1 << 30).next_multiple_of(1 << bytes.trailing_zeros().clamp(2, 7));
                lds_bytes = offset.saturating_add(*bytes);
                offset.to_le_bytes().to_vec()
            }
            _ => address.to_le_bytes()[..pointer_bytes].to_vec(),
        };
        let values = self.arguments.iter().zip(addresses).map(value).collect();
        PackedArguments { values, lds_bytes }
    }
}
