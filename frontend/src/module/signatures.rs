//! Calling conventions and parameters, of headers and of calls.

use crate::constants::Reader;
use crate::limits::MAX_STACK_BYTES;
use crate::syntax::{Attribute, Operand, Span, fail};
use crate::types::Ty;
use crate::verify::is_convention;
use ranchero_ir::{CallingConvention, Param, ParamFlags, Result, Signature};

impl Reader<'_> {
    /// `prefix` is the attributes in front of the result's type.
    pub fn signature(self, result: Ty, prefix: Span, params: &[Operand], at: u32) -> Result<Signature> {
        let params = params.iter().map(|param| self.param(param.ty, param.attributes, param.at));
        Ok(Signature {
            convention: self.convention(prefix, at)?,
            params: params.collect::<Result<_>>()?,
            result: self.param(result, prefix, at)?,
        })
    }

    pub fn check_intrinsic_convention(self, prefix: Span, at: u32) -> Result<()> {
        if self.convention(prefix, at)?.is_entry() { fail(at, "an intrinsic is no kernel or shader") } else { Ok(()) }
    }

    fn convention(self, prefix: Span, at: u32) -> Result<CallingConvention> {
        use CallingConvention::*;
        const CONVENTIONS: [(&str, i64, CallingConvention); 13] = [
            ("ccc", 0, Function),
            ("fastcc", 8, Function),
            ("coldcc", 9, Function),
            ("spir_kernel", 76, Kernel),
            ("amdgpu_vs", 87, Vertex),
            ("amdgpu_gs", 88, Geometry),
            ("amdgpu_ps", 89, Pixel),
            ("amdgpu_cs", 90, Compute),
            ("amdgpu_kernel", 91, Kernel),
            ("amdgpu_hs", 93, Hull),
            ("amdgpu_ls", 95, Local),
            ("amdgpu_es", 96, Export),
            ("amdgpu_gfx", 100, Graphics),
        ];
        for &attribute in self.syntax.attributes(prefix) {
            let (found, at) = match attribute {
                Attribute::NumberedConvention(number) => (CONVENTIONS.iter().find(|row| row.1 == number), at),
                Attribute::Word(word) => {
                    let name = word.text(self.text);
                    let number = name.strip_prefix("cc").and_then(|digits| digits.parse().ok());
                    if !is_convention(name) {
                        continue;
                    }
                    (CONVENTIONS.iter().find(|row| row.0 == name || Some(row.1) == number), word.start)
                }
                _ => continue,
            };
            return found.map_or_else(|| fail(at, "this calling convention is not supported"), |row| Ok(row.2));
        }
        Ok(Function)
    }

    fn param(self, ty: Ty, attributes: Span, at: u32) -> Result<Param> {
        let mut param = Param { parts: self.types.parts(ty, at)?, pointee_align: 1, align: 1, ..Param::default() };
        let (mut in_memory, mut written_align, mut is_untouched) = (ty, None, false);
        for &attribute in self.syntax.attributes(attributes) {
            match attribute {
                Attribute::Align(align) => written_align = Some(align),
                Attribute::Pointee(flag, pointee) => (param.flags, in_memory) = (param.flags | flag, pointee),
                Attribute::Word(word) if word.text(self.text) == "readnone" => is_untouched = true,
                Attribute::Word(word) => {
                    param.flags |= match word.text(self.text) {
                        "zeroext" => ParamFlags::ZEROEXT,
                        "signext" => ParamFlags::SIGNEXT,
                        "inreg" => ParamFlags::INREG,
                        "noalias" => ParamFlags::NOALIAS,
                        "readonly" => ParamFlags::READONLY,
                        "writeonly" => ParamFlags::WRITEONLY,
                        _ => ParamFlags::empty(),
                    }
                }
                _ => {}
            }
        }
        let exclusive = [
            ParamFlags::ZEROEXT | ParamFlags::SIGNEXT,
            ParamFlags::BYVAL | ParamFlags::BYREF,
            ParamFlags::READONLY | ParamFlags::WRITEONLY,
        ];
        if exclusive.into_iter().any(|pair| param.flags.contains(pair))
            || (is_untouched && param.flags.intersects(ParamFlags::READONLY | ParamFlags::WRITEONLY))
        {
            return fail(at, "two of these attributes exclude each other");
        }
        param.flags.set(ParamFlags::AGGREGATE, matches!(ty, Ty::Compound(_)));
        if ty != Ty::VOID {
            let layout = self.types.sized(in_memory, at)?;
            if layout.size > MAX_STACK_BYTES {
                return fail(at, format!("an argument may have at most {MAX_STACK_BYTES} bytes"));
            }
            let is_in_memory = param.flags.intersects(ParamFlags::BYVAL | ParamFlags::BYREF);
            param.size = layout.size as u32;
            param.align = written_align.filter(|_| is_in_memory).unwrap_or(layout.align);
            param.pointee_align = written_align.unwrap_or(1);
        }
        Ok(param)
    }
}
