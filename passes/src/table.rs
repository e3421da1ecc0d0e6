//! The pass table. Each target lists its passes once; dumps, timing, skipping, stopping and
//! verification all come from running that list.

use ranchero_ir::Result;

/// How far a function has come. It decides which verifier and printer apply.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Form {
    /// As the front end made it: vectors, pointers and integers of any width.
    Source,
    /// Only the types and memory accesses that the rules handle.
    Legal,
    /// SSA over machine opcodes.
    Selected,
    /// The back end's own instructions, on virtual registers.
    Machine,
    /// The same on physical registers.
    Allocated,
    Encoded,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Need {
    Required,
    /// The code is right without it.
    Optional,
}

/// One row of a table. `U` is the target's state for one function.
pub struct Pass<U> {
    pub info: PassInfo,
    pub run: fn(&mut U) -> Result<()>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PassInfo {
    pub name: &'static str,
    pub need: Need,
    /// The form that it leaves. It takes that of the row before.
    pub form: Form,
}

impl<U> Pass<U> {
    pub const fn required(name: &'static str, form: Form, run: fn(&mut U) -> Result<()>) -> Self {
        Pass { info: PassInfo { name, need: Need::Required, form }, run }
    }

    pub const fn optional(name: &'static str, form: Form, run: fn(&mut U) -> Result<()>) -> Self {
        Pass { info: PassInfo { name, need: Need::Optional, form }, run }
    }
}

/// A function on its way through a table.
pub trait Unit {
    fn print(&self, form: Form) -> String;
    fn verify(&self, form: Form) -> Result<()>;

    /// What [`Self::print`] shows up to the selected form, for tools that tie its lines to the input.
    fn function(&self) -> Option<&ranchero_ir::Function> {
        None
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    Continue,
    Stop,
}

/// The driver's view of a run.
pub trait Observer {
    /// Called before each pass. Only an optional pass is skipped when it returns false.
    fn before(&mut self, pass: &PassInfo) -> bool;

    /// Called after each pass that ran.
    fn after(&mut self, pass: &PassInfo, unit: &dyn Unit) -> Result<Flow>;
}

/// Runs every pass, and verifies after each.
pub struct Verifying;

impl Observer for Verifying {
    fn before(&mut self, _: &PassInfo) -> bool {
        true
    }

    fn after(&mut self, pass: &PassInfo, unit: &dyn Unit) -> Result<Flow> {
        unit.verify(pass.form).map(|()| Flow::Continue)
    }
}

pub fn run<U: Unit>(table: &[Pass<U>], unit: &mut U, observer: &mut dyn Observer) -> Result<Flow> {
    for pass in table {
        if observer.before(&pass.info) || pass.info.need == Need::Required {
            (pass.run)(unit)?;
            if observer.after(&pass.info, unit)? == Flow::Stop {
                return Ok(Flow::Stop);
            }
        }
    }
    Ok(Flow::Continue)
}
