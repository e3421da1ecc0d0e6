//! Global constructors and destructors. The runtime starts two kernels, when it loads a code object and when
//! it unloads it, and those call through the lists that a linker gathers from `.init_array` and `.fini_array`.

use super::program::File;
use crate::{Diagnostic, Options};
use ranchero_ir::{AddressInData, Initializer, Linkage, Module, Name, Symbol, Variable};
use std::collections::BTreeSet;
use std::sync::Arc;

const DEFAULT_PRIORITY: u32 = 65535;

/// The word for each list in sections and symbols, and the list.
fn lists(module: &Module) -> [(&'static str, &[(u32, Name)]); 2] {
    [("init", &module.constructors), ("fini", &module.destructors)]
}

/// A module with the kernels that the files need, if they need any.
pub fn launchers(files: &[Arc<File>], options: &Options) -> Result<Option<Arc<File>>, Diagnostic> {
    let needed = files.iter().flat_map(|file| lists(file.source.module())).filter(|(_, list)| !list.is_empty());
    let words: BTreeSet<_> = needed.map(|(word, _)| word).collect();
    let text: String = words.into_iter().map(launcher).collect();
    (!text.is_empty()).then(|| File::read("<constructors>", text.into(), options)).transpose()
}

/// Constructors run from the start of their list, and destructors from the end of theirs.
fn launcher(word: &str) -> String {
    let (first, last, step, entry) =
        if word == "init" { ("start", "end", 8, "at") } else { ("end", "start", -8, "next") };
    format!(
        r#"@__{word}_array_start = external addrspace(1) constant [0 x ptr]
@__{word}_array_end = external addrspace(1) constant [0 x ptr]
define weak_odr amdgpu_kernel void @amdgcn.device.{word}() "amdgpu-flat-work-group-size"="1,1" "device-{word}" {{
entry:
  br label %test
test:
  %at = phi ptr addrspace(1) [ @__{word}_array_{first}, %entry ], [ %next, %call ]
  %is_done = icmp eq ptr addrspace(1) %at, @__{word}_array_{last}
  br i1 %is_done, label %done, label %call
call:
  %next = getelementptr i8, ptr addrspace(1) %at, i64 {step}
  %function = load ptr, ptr addrspace(1) %{entry}
  call void %function()
  br label %test
done:
  ret void
}}
"#
    )
}

/// Adds a variable for each row of the lists, in the section that its priority names.
pub fn fill_lists(module: &mut Module) {
    let rows = lists(module)
        .into_iter()
        .flat_map(|(word, list)| list.iter().map(move |(priority, name)| (word, *priority, name)));
    let mut rows: Vec<_> = rows.collect();
    rows.sort_by_key(|&(word, priority, _)| (word, priority));
    let entry = |(number, (word, priority, function)): (usize, (&str, u32, &Name))| {
        let suffix = if priority == DEFAULT_PRIORITY { String::new() } else { format!(".{priority}") };
        let address = AddressInData { offset: 0, bytes: 8, symbol: function.clone(), addend: 0 };
        let name = format!("{word}_array.{number}").into();
        Variable {
            symbol: Symbol { linkage: Linkage::Private, align: 8, is_defined: true, ..Symbol::external(name) },
            size: 8,
            initializer: Initializer::Data { bytes: vec![0; 8], addresses: vec![address] },
            section: Some(format!(".{word}_array{suffix}")),
            comdat: None,
            location: Default::default(),
        }
    };
    let entries: Vec<_> = rows.into_iter().enumerate().map(entry).collect();
    module.variables.extend(entries);
}
