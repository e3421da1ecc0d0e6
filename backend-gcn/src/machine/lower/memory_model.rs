//! LLVM's memory model for gfx6 to gfx9. A work-group shares its L1 cache and LDS is in order, so only the
//! agent and system scopes bypass or invalidate the cache, or wait for global memory.

use super::Lowering;
use crate::machine::frame::LANES;
use crate::machine::mir::Inst;
use ranchero_gcn_emit::Abi;
use ranchero_gcn_isa::{Field, Generation, Modifiers, Opcode, Properties, Unit, Wait};
use ranchero_ir::{Access, AccessFlags, AddressSpace, Op, Ordering, Scope, Value};

impl Lowering<'_> {
    pub(super) fn emit_access(&mut self, value: Value, mut inst: Inst) {
        let (id, Some(opcode)) = (self.func[value].access_id(), inst.opcode()) else { return };
        let Some(access) = self.func.accesses.get(id) else { return self.push(inst) };
        inst.access = Some(id);
        let is_cached = opcode.unit() == Unit::Vmem && !opcode.has(Properties::ATOMIC);
        let is_load = !opcode.has(Properties::STORE | Properties::ATOMIC);
        let is_volatile = access.flags.contains(AccessFlags::VOLATILE) && access.ordering == Ordering::NotAtomic;
        let is_coherent = access.ordering != Ordering::NotAtomic
            && access.ordering != Ordering::Unordered
            && access.scope >= Scope::Agent;
        let mut modifiers = Modifiers(inst.modifiers);
        if is_cached && is_load && (is_volatile || (is_coherent && access.space != AddressSpace::PRIVATE)) {
            modifiers.set(Field::GLC, 1);
        } else if is_cached && !is_volatile && access.flags.contains(AccessFlags::NONTEMPORAL) {
            modifiers = modifiers.with(Field::GLC, 1).with(Field::SLC, 1);
        }
        if access.ordering.releases() {
            self.wait_for_earlier(access, false);
        }
        self.push(inst.with_modifiers(modifiers.0));
        if is_cached && is_volatile {
            self.wait(true, false);
        }
        if access.ordering.acquires() && !opcode.has(Properties::STORE) {
            self.wait_for_earlier(access, false);
            self.invalidate_cache(access, false);
        }
    }

    pub(super) fn lower_synchronization(&mut self, value: Value) {
        match self.func[value].op {
            Op::FENCE => {
                let access = self.func.access(value);
                self.wait_for_earlier(access, true);
                if access.ordering.acquires() {
                    self.invalidate_cache(access, true);
                }
            }
            Op::BARRIER if self.plan.max_work_group_size > LANES => self.emit(Opcode::S_BARRIER, &[], &[]),
            _ => self.fence(),
        }
    }

    fn orders_global_memory(access: &Access, is_fence: bool) -> bool {
        let is_shared = matches!(access.space, AddressSpace::LOCAL | AddressSpace::REGION | AddressSpace::PRIVATE);
        // No wave outside the work-group can synchronise with it through LDS.
        access.scope >= Scope::Agent && (is_fence || !is_shared)
    }

    fn wait_for_earlier(&mut self, access: &Access, is_fence: bool) {
        let crosses_spaces = !access.flags.contains(AccessFlags::ONE_ADDRESS_SPACE);
        self.wait(Self::orders_global_memory(access, is_fence), crosses_spaces && access.scope >= Scope::Workgroup);
    }

    fn wait(&mut self, for_global: bool, for_lds: bool) {
        if !for_global && !for_lds {
            return self.fence();
        }
        let mut wait = Wait::NONE;
        if for_global {
            wait.vm = 0;
        }
        if for_lds {
            wait.lgkm = 0;
        }
        self.push(Inst::new(Opcode::S_WAITCNT, &[], &[]).with_modifiers(wait.pack(self.processor)));
    }

    fn invalidate_cache(&mut self, access: &Access, is_fence: bool) {
        if Self::orders_global_memory(access, is_fence) {
            let has_volatile_lines =
                self.processor.generation > Generation::Gfx6 && !matches!(self.target.abi, Abi::Mesa | Abi::Pal);
            self.emit(if has_volatile_lines { Opcode::BUFFER_WBINVL1_VOL } else { Opcode::BUFFER_WBINVL1 }, &[], &[]);
        }
    }
}
