//! Verifies a function's syntax and turns it into the Source form of the IR, in one walk.
//!
//! Blocks are lowered in reverse post-order, so that a valid use always follows its definition. Phis are
//! filled in afterwards. Unreachable blocks are lowered last, only to be checked, and then dropped.

mod addresses;
mod aliasing;
mod arithmetic;
mod calls;
mod control_flow;
mod intrinsics;
mod memory;
mod operands;
mod vectors;

pub use intrinsics::Intrinsic;

use crate::Source;
use crate::constants::Reader;
use crate::limits::MAX_FUNCTION_VALUES;
use crate::parse::{EntityKind, Locals, parse_body};
use crate::syntax::{Local, Opcode, Operand, Span, Statement, fail};
use crate::types::Ty;
use crate::verify::Attachments;
use cranelift_entity::{EntityRef, SecondaryMap};
use ranchero_ir::{
    Attributes, Block, Builder, Dominators, Flags, Function, Location, Name, Op, Result, SymbolId, Value,
};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// The scalars and vectors that make up a value of the text.
type Parts = SmallVec<[Value; 2]>;

/// What a local has become.
#[derive(Clone, Copy)]
struct Lowered {
    ty: Ty,
    block: Block,
    /// The value itself; for an aggregate, where its parts begin in `Lowerer::parts`.
    first: u32,
}

struct Lowerer<'l> {
    source: &'l Source,
    reader: Reader<'l>,
    locals: &'l Locals<'l>,
    /// Where the function's text begins.
    start: u32,
    result: Ty,
    /// The fast-math flags that the function's attributes give to every operation.
    function_flags: Flags,
    func: Function,
    block: Block,
    location: Location,
    is_reachable: bool,
    dominators: Option<Dominators>,
    /// The source of each edge into a block, in the order of the text.
    incoming: SecondaryMap<Block, SmallVec<[Block; 2]>>,
    lowered: Vec<Option<Lowered>>,
    parts: Vec<Value>,
    symbols: FxHashMap<Name, SymbolId>,
    aliasing: aliasing::Aliasing,
    attachments: Attachments,
    expression_depth: u32,
    /// Uses in unreachable code that came before their definitions.
    early_uses: Vec<Operand>,
}

pub fn lower_function(source: &Source, index: usize) -> Result<Function> {
    let (entity, header) = (&source.functions[index], &source.module.functions[index]);
    let EntityKind::Function { body: Some(body), is_variadic: false } = entity.kind else {
        return fail(
            entity.name.start - 1,
            "only a function with a body and a fixed list of parameters can be compiled",
        );
    };
    let params = source.syntax.operands(entity.operands);
    let body = source.outline.bodies[body as usize].span;
    let parsed = parse_body(&source.text, source.dialect, &source.outline, &source.types, params, body)?;
    let mut lowerer = Lowerer {
        source,
        reader: Reader { text: &source.text, syntax: &parsed.syntax, types: &parsed.types },
        locals: &parsed.locals,
        start: entity.span.start,
        result: entity.ty,
        function_flags: function_flags(&header.attributes),
        func: Function::new(header.symbol.name.clone(), header.signature.clone(), header.attributes.clone()),
        block: Block::new(0),
        location: Location(0),
        is_reachable: true,
        dominators: None,
        incoming: SecondaryMap::new(),
        lowered: vec![None; parsed.locals.count()],
        parts: Vec::new(),
        symbols: FxHashMap::default(),
        aliasing: aliasing::Aliasing::default(),
        attachments: Attachments::default(),
        expression_depth: 0,
        early_uses: Vec::new(),
    };
    let mut start = 0;
    let blocks = parsed.block_ends.iter().map(|&end| Span { start: std::mem::replace(&mut start, end), end });
    let blocks: Vec<&[Statement]> = blocks.map(|span| &parsed.syntax.statements[span.range()]).collect();
    lowerer.func.values.reserve(2 * parsed.syntax.statements.len() + params.len());
    lowerer.build_graph(&blocks)?;
    lowerer.params(params)?;
    lowerer.blocks(&blocks)?;
    lowerer.assign_type_bits();
    Ok(lowerer.func)
}

fn function_flags(attributes: &Attributes) -> Flags {
    const PROMISES: [(&str, Flags); 5] = [
        ("no-nans-fp-math", Flags::NNAN),
        ("no-infs-fp-math", Flags::NINF),
        ("no-signed-zeros-fp-math", Flags::NSZ),
        ("approx-func-fp-math", Flags::AFN),
        ("unsafe-fp-math", Flags::FAST_MATH.difference(Flags::NNAN).difference(Flags::NINF)),
    ];
    PROMISES.into_iter().filter(|(key, _)| attributes.get(key) == Some("true")).map(|(_, flags)| flags).collect()
}

impl<'l> Lowerer<'l> {
    #[inline]
    fn build(&mut self) -> Builder<'_> {
        Builder::new(&mut self.func, self.block, self.location)
    }

    #[inline]
    fn move_to(&mut self, at: u32) {
        self.location = Location(at - self.start);
    }

    fn params(&mut self, params: &[Operand]) -> Result<()> {
        let mut number = 0;
        for (position, param) in params.iter().enumerate() {
            self.move_to(param.at);
            let mut values = Parts::new();
            for part in self.reader.types.parts(param.ty, param.at)? {
                values.push(self.build().with_imm(Op::PARAM, part.ty, &[], number));
                number += 1;
            }
            self.define(Local::new(position), param.ty, &values);
        }
        Ok(())
    }

    fn blocks(&mut self, blocks: &[&'l [Statement]]) -> Result<()> {
        let mut order = self.func.layout.clone();
        let reachable = order.len();
        if reachable < blocks.len() {
            let mut is_reachable = self.func.block_table(false);
            order.iter().for_each(|&block| is_reachable[block] = true);
            order.extend(self.func.blocks.keys().filter(|&block| !is_reachable[block]));
        }
        for (position, &block) in order.iter().enumerate() {
            (self.block, self.is_reachable) = (block, position < reachable);
            self.func[block].insts.reserve(blocks[block.index()].len() * 3 / 2);
            let mut is_at_top = true;
            for statement in blocks[block.index()] {
                if statement.opcode == Opcode::Phi && !is_at_top {
                    return fail(statement.at, "a phi must stand at the top of its block");
                }
                is_at_top = statement.opcode == Opcode::Phi;
                self.statement(statement)?;
                if self.func.values.len() + self.parts.len() > MAX_FUNCTION_VALUES {
                    return fail(statement.at, format!("a function may have at most {MAX_FUNCTION_VALUES} operations"));
                }
            }
        }
        self.fill_phis(blocks, &order[reachable..])?;
        self.is_reachable = false;
        for operand in std::mem::take(&mut self.early_uses) {
            self.parts_of(&operand)?;
        }
        for &block in &order[reachable..] {
            self.func[block] = Default::default();
        }
        Ok(())
    }

    #[inline]
    fn statement(&mut self, statement: &'l Statement) -> Result<()> {
        let operands = self.reader.syntax.operands(statement.operands);
        self.move_to(statement.at);
        self.check_qualifiers(statement)?;
        let (ty, parts) = match statement.opcode {
            Opcode::Branch | Opcode::Switch | Opcode::Return | Opcode::Unreachable => {
                return self.terminator(statement, operands);
            }
            Opcode::Store => return self.store(statement, operands),
            Opcode::Fence => return self.fence(statement),
            Opcode::Phi => self.empty_phi(statement)?,
            Opcode::Load => self.load(statement, &operands[0])?,
            Opcode::CompareExchange => self.compare_exchange(statement, operands)?,
            Opcode::Call => self.call(statement, operands)?,
            Opcode::Select | Opcode::Freeze if matches!(operands.last(), Some(Operand { ty: Ty::Compound(_), .. })) => {
                self.on_each_part(statement, operands)?
            }
            Opcode::ExtractValue | Opcode::InsertValue => self.member(statement, operands)?,
            _ => {
                let value = self.single(statement, operands)?;
                if let Some(local) = statement.result.expand() {
                    self.define(local, Ty::Value(self.func[value].ty), &[value]);
                }
                return Ok(());
            }
        };
        if let Some(local) = statement.result.expand() {
            self.define(local, ty, &parts);
        }
        Ok(())
    }

    /// An instruction or constant expression whose result is one scalar or vector.
    #[inline]
    fn single(&mut self, statement: &Statement, operands: &'l [Operand]) -> Result<Value> {
        match (statement.opcode, operands) {
            (Opcode::Binary(op), [left, right]) => self.binary(op, statement, left, right),
            (Opcode::Cast(cast), [operand]) => self.cast(cast, statement, operand),
            (Opcode::IntCompare(predicate) | Opcode::FloatCompare(predicate), [left, right]) => {
                self.comparison(predicate, statement, left, right)
            }
            (Opcode::Negate | Opcode::Freeze, [operand]) => self.unary(statement, operand),
            (Opcode::Select, [condition, then, otherwise]) => self.select(statement, condition, then, otherwise),
            (Opcode::ExtractElement, [vector, index]) => self.lane(vector, None, index),
            (Opcode::InsertElement, [vector, element, index]) => self.lane(vector, Some(element), index),
            (Opcode::Shuffle, [left, right, mask]) => self.shuffle(left, right, mask),
            (Opcode::ElementPointer, [base, indices @ ..]) => self.element_pointer(statement, base, indices),
            (Opcode::Alloca, _) => self.alloca(statement, operands.first()),
            (Opcode::Atomic, [address, value]) => self.atomic(statement, address, value),
            _ => wrong_count(statement, operands),
        }
    }

    #[inline]
    fn define(&mut self, local: Local, ty: Ty, parts: &[Value]) {
        let first = if let Ty::Value(_) = ty {
            parts[0].as_u32()
        } else {
            self.parts.extend(parts);
            (self.parts.len() - parts.len()) as u32
        };
        self.lowered[local.index()] = Some(Lowered { ty, block: self.block, first });
    }
}

#[cold]
fn wrong_count<T>(statement: &Statement, operands: &[Operand]) -> Result<T> {
    let plural = if operands.len() == 1 { "" } else { "s" };
    fail(statement.at, format!("this instruction does not take {} operand{plural}", operands.len()))
}
