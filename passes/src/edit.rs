//! Ways of editing a function that several passes share.

use cranelift_entity::{SecondaryMap, packed_option::PackedOption};
use ranchero_ir::{Block, Builder, Error, Flags, Function, Inst, Location, Op, Result, Type, Value};
use smallvec::SmallVec;

pub type Values = SmallVec<[Value; 8]>;
pub type Replacements = SecondaryMap<Value, PackedOption<Value>>;

/// Whether a pass may have anything to do. Dead values count too: one scan of the dense table is the cheapest test.
#[inline]
pub fn mentions(func: &Function, is_wanted: impl Fn(&Inst) -> bool) -> bool {
    func.values.values().any(is_wanted)
}

/// The passes that multiply a function's size stop here, with an error.
pub const MOST_VALUES: usize = 8 << 20;

pub fn check_size(b: &Builder) -> Result<()> {
    match b.func.values.len() > MOST_VALUES {
        true => Err(Error::new(b.location, format!("the function grows to more than {MOST_VALUES} operations here"))),
        false => Ok(()),
    }
}

pub fn apply_replacements(func: &mut Function, replacements: &Replacements) {
    for position in 0..func.layout.len() {
        let block = func.layout[position];
        for index in 0..func[block].insts.len() {
            func.replace_args(func[block].insts[index], replacements);
        }
    }
}

/// Builds at the end of a finished block, in front of its terminator.
pub fn before_terminator<T>(func: &mut Function, block: Block, build: impl FnOnce(&mut Builder) -> T) -> T {
    let terminator = func[block].insts.pop().expect("a block ends with a terminator");
    let location = func[terminator].location;
    let result = build(&mut Builder::new(func, block, location));
    func[block].insts.push(terminator);
    result
}

/// Replaces each wanted instruction by what `expand` builds, which may be a whole region: `expand` leaves its
/// builder in the block where the code goes on, and gives the result, if there is one.
pub fn expand_into_regions(
    func: &mut Function,
    is_wanted: impl Fn(&Function, Value) -> bool,
    mut expand: impl FnMut(&mut Builder, Value) -> Result<Option<Value>>,
) -> Result<()> {
    let mut replacements = Replacements::new();
    let mut has_expanded = false;
    for position in 0..func.layout.len() {
        let first = func.layout[position];
        if !func[first].insts.iter().any(|&value| is_wanted(func, value)) {
            continue;
        }
        has_expanded = true;
        let (insts, successors) = (std::mem::take(&mut func[first].insts), std::mem::take(&mut func[first].successors));
        let mut b = Builder::new(func, first, Location::default());
        for value in insts {
            if is_wanted(b.func, value) {
                b.location = b.func[value].location;
                replacements[value] = expand(&mut b, value)?.into();
            } else {
                b.func.blocks[b.block].insts.push(value);
            }
        }
        let last = b.block;
        for &successor in &successors {
            func[successor].predecessors.iter_mut().filter(|other| **other == first).for_each(|other| *other = last);
        }
        func[last].successors = successors;
    }
    if has_expanded {
        func.reorder_blocks();
        apply_replacements(func, &replacements);
    }
    Ok(())
}

/// Builds a loop that runs at least once. `body` gets the carried values, and gives their next ones and whether
/// to go round again. The builder ends after the loop, where the last of those next values are the result.
pub fn build_loop<const N: usize>(
    b: &mut Builder,
    initial: [Value; N],
    body: impl FnOnce(&mut Builder, [Value; N]) -> ([Value; N], Value),
) -> [Value; N] {
    let (header, exit) = (b.func.new_block(), b.func.new_block());
    b.jump(header);
    b.block = header;
    let phis = initial.map(|value| b.op(Op::PHI, b.func[value].ty, &[value]));
    let (next, goes_on) = body(b, phis);
    b.branch(goes_on, header, exit);
    phis.iter().zip(next).for_each(|(&phi, value)| b.func[phi].args.push(value));
    b.block = exit;
    next
}

/// Builds code that runs only where `condition` holds. The results are `otherwise` elsewhere.
pub fn build_if<const N: usize>(
    b: &mut Builder,
    condition: Value,
    otherwise: [Value; N],
    body: impl FnOnce(&mut Builder) -> [Value; N],
) -> [Value; N] {
    let (then, join) = (b.func.new_block(), b.func.new_block());
    b.branch(condition, then, join);
    b.block = then;
    let results = body(b);
    b.jump(join);
    b.block = join;
    std::array::from_fn(|index| b.op(Op::PHI, b.func[results[index]].ty, &[otherwise[index], results[index]]))
}

/// The address `bytes` further into the same object, whether it is a pointer or already an integer.
pub fn offset_address(b: &mut Builder, address: Value, bytes: u32) -> Value {
    if bytes == 0 {
        return address;
    }
    let ty = b.func[address].ty;
    let bytes = b.i32(bytes);
    let bytes = b.resize(bytes, ty.as_int(), Op::ZEXT);
    b.flagged(if ty.is_pointer() { Op::PTRADD } else { Op::ADD }, Flags::INBOUNDS | Flags::NUW, ty, &[address, bytes])
}

/// Phis that a pass has broken into several. Their operands are filled in after its walk, since some come
/// over back edges.
#[derive(Default)]
pub struct BrokenPhis(Vec<(Block, Value, Values)>);

impl BrokenPhis {
    pub fn break_up(&mut self, b: &mut Builder, phi: Value, types: impl IntoIterator<Item = Type>) -> Values {
        let pieces: Values = types.into_iter().map(|ty| b.op(Op::PHI, ty, &[])).collect();
        self.0.push((b.block, phi, pieces.clone()));
        pieces
    }

    /// `pieces_of` builds the pieces of one operand at the end of the block that it comes from.
    pub fn complete(self, func: &mut Function, mut pieces_of: impl FnMut(&mut Builder, Value) -> Values) {
        for (block, phi, pieces) in self.0 {
            for index in 0..func[block].predecessors.len() {
                let (from, operand) = (func[block].predecessors[index], func[phi].args[index]);
                let operands = before_terminator(func, from, |b| pieces_of(b, operand));
                pieces.iter().zip(operands).for_each(|(&piece, operand)| func[piece].args.push(operand));
            }
        }
    }
}
