//! The types of the text, with their layouts in memory. Typed pointers are read as opaque ones.

use crate::limits::{MAX_AGGREGATE_PARTS, MAX_NESTING, MAX_TYPE_BYTES};
use crate::syntax::fail;
use ranchero_ir::{Kind, Name, Part, Result, Type};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Ty {
    /// A type that the IR has too, or `void`.
    Value(Type),
    Compound(u32),
    Label,
    Metadata,
}

impl Ty {
    pub const VOID: Ty = Ty::Value(Type::VOID);
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Shape {
    Array { length: u64, element: Ty },
    Struct { fields: Vec<Ty>, is_packed: bool },
    Function { result: Ty, params: Vec<Ty>, is_variadic: bool },
    Opaque,
}

impl Shape {
    /// What `cmpxchg` gives.
    pub fn pair_with_flag(ty: Type) -> Shape {
        Shape::Struct { fields: vec![Ty::Value(ty), Ty::Value(Type::I1)], is_packed: false }
    }
}

#[derive(Clone, Copy)]
pub struct Layout {
    /// The distance between elements of an array.
    pub size: u64,
    pub align: u32,
    /// How many scalars and vectors it holds.
    pub parts: u64,
    depth: u32,
}

struct Compound {
    shape: Shape,
    name: Option<Name>,
    at: u32,
    is_defined: bool,
    is_measured: bool,
    layout: Option<Layout>,
    offsets: Vec<u64>,
}

#[derive(Default)]
pub struct TypeTable {
    compounds: Vec<Compound>,
    by_shape: FxHashMap<Shape, u32>,
    by_name: FxHashMap<Name, Ty>,
}

/// The module's types, and those that only the function being read has.
#[derive(Default)]
pub struct Types<'m> {
    module: Option<&'m TypeTable>,
    pub own: TypeTable,
}

impl<'m> Types<'m> {
    pub fn over(module: &'m TypeTable) -> Self {
        Types { module: Some(module), own: TypeTable::default() }
    }

    fn first_own(&self) -> u32 {
        self.module.map_or(0, |table| table.compounds.len() as u32)
    }

    fn compound(&self, index: u32) -> &Compound {
        match self.module {
            Some(table) if index < self.first_own() => &table.compounds[index as usize],
            _ => &self.own.compounds[(index - self.first_own()) as usize],
        }
    }

    fn add(&mut self, shape: Shape, name: Option<Name>, at: u32) -> u32 {
        let is_defined = name.is_none();
        let compound = Compound { shape, name, at, is_defined, is_measured: false, layout: None, offsets: Vec::new() };
        self.own.compounds.push(compound);
        self.first_own() + self.own.compounds.len() as u32 - 1
    }

    pub fn find(&self, shape: &Shape) -> Option<Ty> {
        let index = self.module.and_then(|table| table.by_shape.get(shape)).or_else(|| self.own.by_shape.get(shape));
        index.copied().map(Ty::Compound)
    }

    pub fn intern(&mut self, shape: Shape, at: u32) -> Result<Ty> {
        if let Some(ty) = self.find(&shape) {
            return Ok(ty);
        }
        let index = self.add(shape.clone(), None, at);
        self.own.by_shape.insert(shape, index);
        // The module's own types wait until all names are defined.
        if self.module.is_some() {
            self.measure(index, 0)?;
        }
        Ok(Ty::Compound(index))
    }

    pub fn named(&mut self, name: &str, at: u32) -> Result<Ty> {
        if let Some(&ty) = self.module.unwrap_or(&self.own).by_name.get(name) {
            return Ok(ty);
        }
        if self.module.is_some() {
            return fail(at, format!("the type `%{name}` is not defined"));
        }
        let ty = Ty::Compound(self.add(Shape::Opaque, Some(name.into()), at));
        self.own.by_name.insert(name.into(), ty);
        Ok(ty)
    }

    /// Gives the name its body, or none for `opaque`. A name for anything but a struct is only another spelling.
    pub fn define(&mut self, name: &str, body: Option<Ty>, at: u32) -> Result<()> {
        let shape = body.map_or(Some(&Shape::Opaque), |body| self.shape(body)).cloned();
        let Some(shape @ (Shape::Struct { .. } | Shape::Opaque)) = shape else {
            return match self.own.by_name.insert(name.into(), body.unwrap_or(Ty::VOID)) {
                Some(_) => fail(at, format!("`%{name}` is no struct, so it must be defined once, before its uses")),
                None => Ok(()),
            };
        };
        match self.named(name, at)? {
            Ty::Compound(index) if !self.compound(index).is_defined => {
                let compound = &mut self.own.compounds[index as usize];
                (compound.shape, compound.at, compound.is_defined) = (shape, at, true);
                Ok(())
            }
            _ => fail(at, format!("the type `%{name}` is defined twice")),
        }
    }

    /// Lays out the module's types, once all are read.
    pub fn complete(&mut self) -> Result<()> {
        (0..self.own.compounds.len() as u32).try_for_each(|index| self.measure(index, 0))
    }

    fn measure(&mut self, index: u32, depth: u32) -> Result<()> {
        let Compound { ref shape, ref name, at, is_defined, is_measured, .. } = *self.compound(index);
        if is_measured {
            return Ok(());
        }
        if let (false, Some(name)) = (is_defined, name) {
            return fail(at, format!("the type `%{name}` is not defined"));
        }
        let (members, length, is_packed, has_size) = match shape {
            Shape::Array { length, element } => (vec![*element], *length, false, true),
            Shape::Struct { fields, is_packed } => (fields.clone(), 1, *is_packed, true),
            Shape::Function { .. } | Shape::Opaque => (Vec::new(), 0, false, false),
        };
        let mut layout = has_size.then_some(Layout { size: 0, align: 1, parts: 0, depth: 0 });
        let mut offsets = Vec::with_capacity(members.len());
        for member in members {
            if let (Ty::Compound(inner), true) = (member, depth < MAX_NESTING) {
                self.measure(inner, depth + 1)?;
            }
            let inner = self.layout(member);
            if depth >= MAX_NESTING || inner.is_some_and(|inner| inner.depth >= MAX_NESTING) {
                return fail(at, format!("this type contains itself, or is nested more than {MAX_NESTING} deep"));
            }
            layout = layout.zip(inner).map(|(outer, inner)| {
                let align = if is_packed { 1 } else { inner.align };
                let offset = outer.size.min(MAX_TYPE_BYTES + 1).next_multiple_of(align.into());
                offsets.push(offset);
                Layout {
                    size: offset.saturating_add(inner.size.saturating_mul(length)),
                    align: outer.align.max(align),
                    parts: outer.parts.saturating_add(inner.parts.saturating_mul(length)),
                    depth: outer.depth.max(inner.depth + 1),
                }
            });
        }
        if let Some(layout) = &mut layout {
            if layout.size > MAX_TYPE_BYTES {
                return fail(at, format!("this type is larger than {MAX_TYPE_BYTES} bytes"));
            }
            layout.size = layout.size.next_multiple_of(layout.align.into());
        }
        let position = (index - self.first_own()) as usize;
        let compound = &mut self.own.compounds[position];
        (compound.layout, compound.offsets, compound.is_measured) = (layout, offsets, true);
        Ok(())
    }

    pub fn shape(&self, ty: Ty) -> Option<&Shape> {
        if let Ty::Compound(index) = ty { Some(&self.compound(index).shape) } else { None }
    }

    /// Functions, opaque structs, labels, metadata and `void` have none.
    #[inline]
    pub fn layout(&self, ty: Ty) -> Option<Layout> {
        match ty {
            Ty::Value(ty) if ty != Type::VOID => {
                let natural = ty.bytes().next_power_of_two();
                let align = if ty.is_int() && !ty.is_vector() { natural.min(8) } else { natural };
                Some(Layout { size: ty.bytes().next_multiple_of(align).into(), align, parts: 1, depth: 0 })
            }
            Ty::Compound(index) => self.compound(index).layout,
            _ => None,
        }
    }

    #[inline]
    pub fn sized(&self, ty: Ty, at: u32) -> Result<Layout> {
        self.layout(ty).map_or_else(|| fail(at, format!("`{}` has no size", self.display(ty))), Ok)
    }

    /// The type and offset of a member of a struct or array that has a size.
    pub fn member(&self, ty: Ty, position: u64) -> Option<(Ty, u64)> {
        let Ty::Compound(index) = ty else { return None };
        let compound = self.compound(index);
        match &compound.shape {
            Shape::Array { length, element } if position < *length => {
                Some((*element, self.layout(*element)?.size * position))
            }
            Shape::Struct { fields, .. } => {
                Some((*fields.get(position as usize)?, *compound.offsets.get(position as usize)?))
            }
            _ => None,
        }
    }

    /// The scalars and vectors that a value of this type is made of; none for `void`.
    pub fn parts(&self, ty: Ty, at: u32) -> Result<SmallVec<[Part; 1]>> {
        let mut parts = SmallVec::new();
        if ty != Ty::VOID {
            if self.sized(ty, at)?.parts > MAX_AGGREGATE_PARTS {
                return fail(at, format!("a value may hold at most {MAX_AGGREGATE_PARTS} scalars and vectors"));
            }
            self.collect_parts(ty, 0, &mut parts);
        }
        Ok(parts)
    }

    fn collect_parts(&self, ty: Ty, offset: u64, parts: &mut SmallVec<[Part; 1]>) {
        if let Ty::Value(ty) = ty {
            parts.push(Part { ty, offset: offset as u32 });
        } else if self.layout(ty).is_some_and(|layout| layout.parts > 0) {
            for (member, inner) in (0..).map_while(|position| self.member(ty, position)) {
                self.collect_parts(member, offset + inner, parts);
            }
        }
    }

    /// As LLVM writes it.
    pub fn display(&self, ty: Ty) -> String {
        self.display_to_depth(ty, 4)
    }

    fn display_to_depth(&self, ty: Ty, depth: u32) -> String {
        let compound = match ty {
            Ty::Value(ty) => return type_name(ty),
            Ty::Label => return "label".into(),
            Ty::Metadata => return "metadata".into(),
            Ty::Compound(_) if depth == 0 => return "...".into(),
            Ty::Compound(index) => self.compound(index),
        };
        let show = |ty: &Ty| self.display_to_depth(*ty, depth - 1);
        let list = |types: &[Ty]| types.iter().map(show).collect::<Vec<_>>().join(", ");
        match (&compound.name, &compound.shape) {
            (Some(name), _) => format!("%{name}"),
            (_, Shape::Array { length, element }) => format!("[{length} x {}]", show(element)),
            (_, Shape::Struct { fields, is_packed: false }) => format!("{{ {} }}", list(fields)),
            (_, Shape::Struct { fields, is_packed: true }) => format!("<{{ {} }}>", list(fields)),
            (_, Shape::Function { result, params, .. }) => format!("{} ({})", show(result), list(params)),
            (_, Shape::Opaque) => "opaque".into(),
        }
    }
}

/// How LLVM writes the type.
pub fn type_name(ty: Type) -> String {
    let element = match (ty.kind(), ty.element_bits()) {
        (Kind::Float, 16) => "half".into(),
        (Kind::Float, 32) => "float".into(),
        (Kind::Float, _) => "double".into(),
        (Kind::BFloat, _) => "bfloat".into(),
        (Kind::Pointer, _) if ty.address_space().0 == 0 => "ptr".into(),
        (Kind::Pointer, _) => format!("ptr addrspace({})", ty.address_space().0),
        _ => ty.element().to_string(),
    };
    if ty.is_vector() { format!("<{} x {element}>", ty.lanes()) } else { element }
}
