//! The generators. Each writes the body of a kernel that has `%in`, `%out`, a uniform `%n` and a divergent `%x0`, and
//! that leaves `%result` to be stored. None can be folded away.

use std::fmt::{Result, Write};

pub struct Shape {
    pub name: &'static str,
    /// Large enough that start-up hides nothing.
    pub size: u32,
    write: fn(&mut Module, u32) -> Result,
}

pub const SHAPES: [Shape; 9] = [
    Shape { name: "block", size: 5000, write: huge_block },
    Shape { name: "diamonds", size: 1000, write: diamonds },
    Shape { name: "nest", size: 500, write: loop_nest },
    Shape { name: "switch", size: 1000, write: huge_switch },
    Shape { name: "live", size: 1000, write: live_values },
    Shape { name: "memory", size: 2000, write: loads_and_stores },
    Shape { name: "irreducible", size: 1000, write: irreducible_region },
    Shape { name: "functions", size: 500, write: many_functions },
    Shape { name: "table", size: 100_000, write: constant_table },
];

const DEEPEST_R600_NEST: u32 = 50;

struct Module {
    is_gcn: bool,
    /// What stands before the kernel.
    items: String,
    body: String,
    random: fastrand::Rng,
}

impl Shape {
    pub fn module(&self, size: u32, cpu: &str) -> String {
        let is_gcn = ranchero_gcn_isa::Processor::from_name(cpu).is_ok();
        let random = fastrand::Rng::with_seed(7);
        let mut module = Module { is_gcn, items: String::new(), body: String::new(), random };
        (self.write)(&mut module, size).unwrap();
        let triple = if is_gcn { "amdgcn-amd-amdhsa" } else { "r600--" };
        let (lane, kernel) = (module.lane_intrinsic(), module.kernel("k", &module.body));
        format!("target triple = \"{triple}\"\ndeclare i32 {lane}\n{}{kernel}", module.items)
    }
}

impl Module {
    fn lane_intrinsic(&self) -> &'static str {
        if self.is_gcn { "@llvm.amdgcn.workitem.id.x()" } else { "@llvm.r600.read.tidig.x()" }
    }

    fn kernel(&self, name: &str, body: &str) -> String {
        format!(
            "define amdgpu_kernel void @{name}(ptr addrspace(1) %in, ptr addrspace(1) %out, i32 %n) {{\nentry:\n\
             %id = call i32 {}\n%from = getelementptr inbounds i32, ptr addrspace(1) %in, i32 %id\n\
             %to = getelementptr inbounds i32, ptr addrspace(1) %out, i32 %id\n\
             %x0 = load i32, ptr addrspace(1) %from\n{body}store i32 %result, ptr addrspace(1) %to\nret void\n}}\n",
            self.lane_intrinsic()
        )
    }

    /// Defines `%{name}` as a mixture of two values.
    fn mix(&mut self, name: &str, first: &str, second: &str) -> Result {
        let (op, amount) = (["lshr", "shl", "mul", "add"][self.random.usize(..4)], self.random.u32(3..16));
        writeln!(self.body, "%{name}.part = {op} i32 %{second}, {amount}")?;
        writeln!(self.body, "%{name} = {} i32 %{first}, %{name}.part", ["add", "sub", "xor"][self.random.usize(..3)])
    }

    /// Defines `%{name}` as the address of an element after the lane's own.
    fn element(&mut self, name: &str, base: &str, index: u32) -> Result {
        writeln!(self.body, "%{name} = getelementptr inbounds i32, ptr addrspace(1) %{base}, i32 {index}")
    }
}

fn huge_block(module: &mut Module, size: u32) -> Result {
    for i in 1..=size {
        let earlier = module.random.u32(i.saturating_sub(8)..i);
        module.mix(&format!("x{i}"), &format!("x{}", i - 1), &format!("x{earlier}"))?;
    }
    module.mix("result", &format!("x{size}"), "n")
}

/// One side of each stores, so that it stays a branch.
fn diamonds(module: &mut Module, size: u32) -> Result {
    for i in 0..size {
        let x = format!("x{i}");
        writeln!(module.body, "%c{i} = icmp ult i32 %{x}, {}", module.random.u32(1..1 << 31))?;
        writeln!(module.body, "br i1 %c{i}, label %then{i}, label %else{i}\nthen{i}:")?;
        module.mix(&format!("a{i}"), &x, &x)?;
        module.element(&format!("p{i}"), "to", i * 64)?;
        writeln!(module.body, "store i32 %a{i}, ptr addrspace(1) %p{i}\nbr label %join{i}\nelse{i}:")?;
        module.mix(&format!("b{i}"), &x, "id")?;
        writeln!(module.body, "br label %join{i}\njoin{i}:")?;
        writeln!(module.body, "%x{} = phi i32 [ %a{i}, %then{i} ], [ %b{i}, %else{i} ]", i + 1)?;
    }
    module.mix("result", &format!("x{size}"), "n")
}

/// Loops that are `size` deep, with a value carried through all of them. Lanes leave every fourth at different times.
/// R600's stack has room for only so many, so there the loops form a row of nests.
fn loop_nest(module: &mut Module, size: u32) -> Result {
    let depth = if module.is_gcn { size } else { size.min(DEEPEST_R600_NEST) };
    let count = size / depth * depth;
    for first in (0..count).step_by(depth as usize) {
        writeln!(module.body, "br label %before{first}\nbefore{first}:")?;
        let (mut from, last) = (format!("before{first}"), first + depth);
        let mut carried = format!("{}{}", if first == 0 { "x" } else { "after" }, first);
        for i in first + 1..=last {
            writeln!(module.body, "br label %head{i}\nhead{i}:")?;
            writeln!(module.body, "%i{i} = phi i32 [ 0, %{from} ], [ %next{i}, %latch{i} ]")?;
            writeln!(module.body, "%h{i} = phi i32 [ %{carried}, %{from} ], [ %y{i}, %latch{i} ]")?;
            module.mix(&format!("x{i}"), &format!("h{i}"), &format!("i{i}"))?;
            (from, carried) = (format!("head{i}"), format!("x{i}"));
        }
        writeln!(module.body, "br label %latch{last}\nlatch{last}:")?;
        for i in (first + 1..=last).rev() {
            module.mix(&format!("y{i}"), &carried, &format!("i{i}"))?;
            let bound = if i % 4 == 0 { "id" } else { "n" };
            let exit = if i == first + 1 { format!("exit{last}") } else { format!("latch{}", i - 1) };
            writeln!(module.body, "%next{i} = add i32 %i{i}, 1\n%c{i} = icmp ult i32 %next{i}, %{bound}")?;
            writeln!(module.body, "br i1 %c{i}, label %head{i}, label %{exit}\n{exit}:")?;
            carried = format!("y{i}");
        }
        module.mix(&format!("after{last}"), &carried, "id")?;
    }
    module.mix("result", &format!("after{count}"), "n")
}

fn huge_switch(module: &mut Module, size: u32) -> Result {
    writeln!(module.body, "switch i32 %x0, label %join [")?;
    (0..size).try_for_each(|i| writeln!(module.body, "i32 {}, label %case{i}", i * 3))?;
    writeln!(module.body, "]")?;
    for i in 0..size {
        writeln!(module.body, "case{i}:")?;
        module.element(&format!("p{i}"), "from", i * 64 + 64)?;
        writeln!(module.body, "%v{i} = load i32, ptr addrspace(1) %p{i}")?;
        module.mix(&format!("a{i}"), &format!("v{i}"), "id")?;
        writeln!(module.body, "br label %join")?;
    }
    write!(module.body, "join:\n%result = phi i32 [ %n, %entry ]")?;
    (0..size).try_for_each(|i| write!(module.body, ", [ %a{i}, %case{i} ]"))?;
    writeln!(module.body)
}

/// A chain of values that a second chain reads backwards, so all are live in the middle.
fn live_values(module: &mut Module, size: u32) -> Result {
    for i in 1..=size {
        module.mix(&format!("x{i}"), &format!("x{}", i - 1), &format!("x{}", i - 1))?;
    }
    module.mix(&format!("y{size}"), &format!("x{size}"), "n")?;
    for i in (0..size).rev() {
        module.mix(&format!("y{i}"), &format!("x{i}"), &format!("y{}", i + 1))?;
    }
    module.mix("result", "y0", "n")
}

/// Runs of neighbours from two pointers that may alias, and now and then an address that is not known.
fn loads_and_stores(module: &mut Module, size: u32) -> Result {
    for first in (0..size).step_by(8) {
        writeln!(module.body, "%q{first} = getelementptr inbounds i32, ptr addrspace(1) %in, i32 %x{first}")?;
        for i in first..first + 8 {
            module.element(&format!("p{i}"), &if i == first { format!("q{i}") } else { "from".to_owned() }, i)?;
            writeln!(module.body, "%v{i} = load i32, ptr addrspace(1) %p{i}")?;
            module.mix(&format!("x{}", i + 1), &format!("v{i}"), &format!("x{i}"))?;
        }
        for i in first..first + 8 {
            module.element(&format!("s{i}"), "to", i + 64)?;
            writeln!(module.body, "store i32 %x{}, ptr addrspace(1) %s{i}", i + 1)?;
        }
    }
    module.mix("result", &format!("x{size}"), "n")
}

/// A ring of states that is entered in two places. Each state goes on to the next or jumps to any other.
fn irreducible_region(module: &mut Module, size: u32) -> Result {
    let size = size.max(4);
    let jumps: Vec<_> = (0..size).map(|i| (i + module.random.u32(2..size)) % size).collect();
    let mut incoming = vec![String::new(); size as usize];
    for (i, &jump) in (0..size).zip(&jumps) {
        for target in if i + 1 < size { vec![i + 1, jump] } else { vec![0] } {
            write!(incoming[target as usize], ", [ %y{i}, %state{i} ]")?;
        }
    }
    writeln!(module.body, "%c = icmp ult i32 %x0, %n\nbr i1 %c, label %state0, label %state{}", size / 2)?;
    for (i, jump) in (0..size).zip(jumps) {
        let from_entry = if i == 0 || i == size / 2 { ", [ %x0, %entry ]" } else { "" };
        let edges = format!("{from_entry}{}", incoming[i as usize]);
        writeln!(module.body, "state{i}:\n%h{i} = phi i32{}", &edges[1..])?;
        module.mix(&format!("y{i}"), &format!("h{i}"), "x0")?;
        let (next, other) = if i + 1 < size { (i + 1, format!("state{jump}")) } else { (0, "done".to_owned()) };
        writeln!(module.body, "%c{i} = icmp ult i32 %y{i}, {}", module.random.u32(1..1 << 31))?;
        writeln!(module.body, "br i1 %c{i}, label %state{next}, label %{other}")?;
    }
    writeln!(module.body, "done:")?;
    module.mix("result", &format!("y{}", size - 1), "n")
}

/// Each kernel calls a helper of its own, and every helper calls one that they share.
fn many_functions(module: &mut Module, size: u32) -> Result {
    writeln!(module.items, "define internal i32 @shared(i32 %x) {{\n%y = mul i32 %x, %x\nret i32 %y\n}}")?;
    for i in 0..size {
        writeln!(module.items, "define internal i32 @helper{i}(i32 %x) {{\n%y = call i32 @shared(i32 %x)")?;
        writeln!(module.items, "%z = xor i32 %y, {i}\nret i32 %z\n}}")?;
        let kernel = module.kernel(&format!("k{i}"), &format!("%result = call i32 @helper{i}(i32 %x0)\n"));
        module.items.push_str(&kernel);
    }
    module.mix("result", "x0", "n")
}

fn constant_table(module: &mut Module, size: u32) -> Result {
    write!(module.items, "@table = internal addrspace(4) constant [{size} x i32] [i32 0")?;
    (1..size).try_for_each(|_| write!(module.items, ", i32 {}", module.random.i32(..)))?;
    writeln!(module.items, "]")?;
    writeln!(module.body, "%at = getelementptr inbounds i32, ptr addrspace(4) @table, i32 %x0")?;
    writeln!(module.body, "%result = load i32, ptr addrspace(4) %at")
}
