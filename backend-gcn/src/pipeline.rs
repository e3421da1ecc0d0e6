//! The GCN pass table: the rows of its parts, in order.

use crate::{Unit, emit, machine, prepare, select};
use ranchero_ir::Result;
use ranchero_passes::table::{self, Flow, Observer, Pass, PassInfo};

const TABLE: [&[Pass<Unit>]; 4] = [prepare::PASSES, select::PASSES, machine::PASSES, emit::PASSES];

pub fn passes() -> impl Iterator<Item = PassInfo> {
    TABLE.into_iter().flatten().map(|pass| pass.info)
}

pub fn run(unit: &mut Unit, observer: &mut dyn Observer) -> Result<Flow> {
    for part in TABLE {
        if table::run(part, unit, observer)? == Flow::Stop {
            return Ok(Flow::Stop);
        }
    }
    Ok(Flow::Continue)
}
