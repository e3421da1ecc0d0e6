//! A strict simulator for AMD GPU object files.
//!
//! It reads only an object and a launch file. What hardware would let pass in silence, such as a register read before
//! its load was waited for, is a fault here that names the instruction.

mod element;
mod elf;
mod gcn;
mod graphics;
mod lanes;
mod launch;
mod memory;
mod outcome;
mod r600;

pub use element::{Element, Tolerance};
pub use gcn::looks_undefined;
pub use graphics::{Addressing, Export, Filter, ImageAttributes, Sampler, Shader, VectorArgument};
pub use launch::{Argument, Contents, ImageLayout, Launch, LaunchFile};
pub use outcome::{Cost, Outcome};

use elf::Object;
use memory::Memory;

/// What is wrong with a file, or what a kernel did wrong.
pub type Fault = String;

/// The default of [`Launch::limit`].
pub const INSTRUCTION_LIMIT: u64 = 500_000_000;

const ELFOSABI_AMDGPU_HSA: u8 = 64;

/// An object file that is ready to be launched.
pub struct Program {
    object: Object,
}

impl Program {
    /// Reads a relocatable or shared object. The processor and the ABI come from its header.
    pub fn load(bytes: &[u8]) -> Result<Program, Fault> {
        Ok(Program { object: Object::load(bytes)? })
    }

    /// Makes the launches pass their arguments as `--kernarg-abi=widened` lays them out, which `amdhsa` never does.
    pub fn widen_arguments(&self, file: &mut LaunchFile) {
        if self.object.os_abi != ELFOSABI_AMDGPU_HSA {
            file.launches.iter_mut().flat_map(|launch| &mut launch.arguments).for_each(Argument::widen);
        }
    }

    /// Runs a launch on a fresh copy of the object's data, and checks its expectations.
    pub fn run(&self, launch: &Launch) -> Outcome {
        let mut memory = Memory::new(self.object.is_r600());
        // An R600 kernel reads its code's section through a buffer of its own.
        memory.add_sections(&self.object, |section| !(section.is_code && self.object.is_r600()));
        let addresses = memory.add_arguments(&launch.arguments);
        let mut exports = Vec::new();
        let result = launch.check_grid().and_then(|()| match self.object.is_r600() {
            true => r600::run(&self.object, launch, &mut memory, &addresses, &mut exports),
            false => gcn::run(&self.object, launch, &mut memory, &addresses, &mut exports),
        });
        Outcome { exports, ..Outcome::new(launch, result, &memory, &addresses) }
    }

    /// Runs the launches that do not skip this object's processor.
    pub fn run_all<'a>(&'a self, file: &'a LaunchFile) -> impl Iterator<Item = Outcome> + 'a {
        let applies = |launch: &&Launch| !launch.skip.iter().any(|name| self.object.is_for(name));
        file.launches.iter().filter(applies).map(|launch| self.run(launch))
    }
}
