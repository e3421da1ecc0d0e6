//! A small kernel library with a knob for each kind of edit.

use ranchero::RuleFile;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Library {
    pub constant: u32,
    pub callee_constant: u32,
    pub inlined_constant: u32,
    pub callee_reads_id: bool,
    pub wide_field: bool,
    pub table_entry: u32,
    pub extra_local_words: u32,
    pub flushes_denormals: bool,
    pub has_large_groups: bool,
    pub comments: u32,
    pub is_reordered: bool,
    pub first_number: u32,
}

impl Library {
    /// Applies one of the edits, and gives its name.
    pub fn edit(&mut self, kind: usize) -> &'static str {
        let (name, edit) = Self::EDITS[kind];
        edit(self);
        name
    }

    pub const EDITS: [(&str, Edit); 12] = [
        ("a comment", |it| it.comments += 1),
        ("the order of functions", |it| it.is_reordered ^= true),
        ("the numbers of attributes and metadata", |it| it.first_number += 3),
        ("a table's contents", |it| it.table_entry += 1),
        ("a kernel's constant", |it| it.constant += 1),
        ("a callee's constant", |it| it.callee_constant += 1),
        ("an inlined function's constant", |it| it.inlined_constant += 1),
        ("a callee's inputs", |it| it.callee_reads_id ^= true),
        ("a type", |it| it.wide_field ^= true),
        ("the size of a callee's LDS", |it| it.extra_local_words += 16),
        ("an attribute", |it| it.flushes_denormals ^= true),
        ("a metadata node", |it| it.has_large_groups ^= true),
    ];

    pub fn text(&self) -> String {
        let Library { constant, callee_constant, inlined_constant, table_entry, first_number: n, .. } = self;
        let comments = "; a comment\n".repeat(self.comments as usize);
        let id = if self.callee_reads_id { "workitem.id.y" } else { "workitem.id.x" };
        let mut functions = [
            format!(
                "define internal i32 @callee(i32 %x) noinline {{
                   %id = call i32 @llvm.amdgcn.{id}()
                   store volatile i32 %id, ptr addrspace(3) @shared
                   %sum = add i32 %x, {callee_constant}
                   ret i32 %sum
                 }}"
            ),
            format!(
                "define internal i32 @inlined(i32 %x) alwaysinline {{ %y = xor i32 %x, {inlined_constant} ret i32 %y }}"
            ),
            format!(
                "define amdgpu_kernel void @calls(ptr addrspace(1) %out) {{ {comments}
                   %x = call i32 @callee(i32 {constant})
                   store volatile i32 %x, ptr addrspace(3) @own
                   store i32 %x, ptr addrspace(1) %out
                   ret void
                 }}"
            ),
            format!(
                "define amdgpu_kernel void @inlines(ptr addrspace(1) %out, i32 %i) #{n} {{
                   %at = getelementptr i32, ptr addrspace(4) @table, i32 %i
                   %x = load i32, ptr addrspace(4) %at
                   %y = call i32 @inlined(i32 %x)
                   store i32 %y, ptr addrspace(1) %out
                   ret void
                 }}"
            ),
            format!(
                "define amdgpu_kernel void @reverses(ptr addrspace(1) %out) !reqd_work_group_size !{n} {{
                   %at = getelementptr %pair, ptr addrspace(1) %out, i32 0, i32 1
                   %x = load i32, ptr addrspace(1) %at
                   %y = call i32 @llvm.bitreverse.i32(i32 %x)
                   store i32 %y, ptr addrspace(1) %out
                   ret void
                 }}"
            ),
        ];
        if self.is_reordered {
            functions.reverse();
        }
        format!(
            r#"{comments}target triple = "amdgcn-amd-amdhsa"
               %pair = type {{ {}, i32 }}
               @table = internal addrspace(4) constant [2 x i32] [i32 1, i32 {table_entry}]
               @shared = internal addrspace(3) global [{} x i32] undef
               @own = internal addrspace(3) global i32 undef
               {}
               declare i32 @llvm.amdgcn.{id}()
               declare i32 @llvm.bitreverse.i32(i32)
               attributes #{n} = {{ "denormal-fp-math-f32"="{}" }}
               !{n} = !{{i32 {}, i32 1, i32 1}}"#,
            if self.wide_field { "i64" } else { "i32" },
            4 + self.extra_local_words,
            functions.join("\n"),
            if self.flushes_denormals { "preserve-sign,preserve-sign" } else { "ieee,ieee" },
            if self.has_large_groups { 128 } else { 64 },
        )
    }
}

type Edit = fn(&mut Library);

/// A true rule that only `@reverses` consults.
pub fn rare_rule() -> RuleFile {
    let text = "phase simplify;\nthrice_reversed: (bitreverse.i32 (bitreverse (bitreverse a))) = (bitreverse a);\n";
    RuleFile { name: "rare.rules".into(), text: text.into() }
}
