//! Loads of more than 16 bytes exist only for addresses that all lanes share. Later passes can make such an address
//! count as divergent, as when it leaves a divergent loop through a phi, and then the load is cut up again.

use crate::analysis::divergence::Divergence;
use crate::edit::{Values, mentions, offset_address};
use ranchero_ir::{Function, Inst, Op, Result, Rewrite};

const LANES: u32 = 4;

/// The pieces are divergent, as all values that are newer than the analysis.
pub fn split_divergent_loads(func: &mut Function, divergence: &Divergence) -> Result<()> {
    let is_wide = |inst: &Inst| inst.op == Op::LOAD && inst.ty.lanes() > LANES;
    if !mentions(func, is_wide) {
        return Ok(());
    }
    func.rewrite(|b, value| {
        if is_wide(&b.func[value]) && !divergence.is_uniform(value) {
            let (ty, address, access) = (b.func[value].ty, b.func[value].args[0], *b.func.access(value));
            let mut lanes = Values::new();
            for offset in (0..access.bytes).step_by(4 * LANES as usize) {
                let address = offset_address(b, address, offset);
                let piece = b.memory(Op::LOAD, ty.vector(LANES), &[address], access.part(offset, 4 * LANES));
                lanes.extend((0..LANES).map(|lane| b.extract(piece, lane)));
            }
            b.func[value] = Inst::new(Op::BUILD, ty, &lanes, b.location);
        }
        Ok(Rewrite::Keep)
    })
}
