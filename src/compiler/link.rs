//! Joins modules before they are compiled, so that calls, LDS and register counts are planned across them.

use super::program::{File, Joined, Renames};
use ranchero_ir::{Error, Initializer, Linkage, Location, Module, Name, Result, Symbol};
use rustc_hash::{FxHashMap, FxHashSet};
use std::sync::Arc;

pub fn rename(name: &mut Name, renames: &Renames) {
    if let Some(new) = renames.get(name) {
        *name = new.clone();
    }
}

fn is_internal(symbol: &Symbol) -> bool {
    matches!(symbol.linkage, Linkage::Internal | Linkage::Private)
}

/// Of two symbols with one name, the stronger stays, or else the first.
fn strength(symbol: &Symbol) -> u8 {
    u8::from(symbol.is_defined) * 2 + u8::from(symbol.linkage != Linkage::Weak)
}

pub fn join(files: &[Arc<File>]) -> Result<Joined> {
    let modules: Vec<_> = files.iter().map(|file| file.source.module()).collect();
    let mut starts = vec![0_u32];
    for file in files {
        let end = u32::try_from(starts[starts.len() - 1] as usize + file.source.text().len() + 1);
        starts.push(end.map_err(|_| Error::new(Location::default(), "the linked files hold more than 4 GiB of text"))?);
    }
    let mut owners = FxHashMap::<&str, (usize, &Symbol)>::default();
    for (file, module) in modules.iter().enumerate() {
        for (symbol, location) in module.symbols().filter(|(symbol, _)| !is_internal(symbol)) {
            let (owner, rival) = *owners.entry(&symbol.name).or_insert((file, symbol));
            let fault = match owner != file {
                true if strength(symbol) == 3 && strength(rival) == 3 => "is also defined",
                true if (symbol.is_function, symbol.space) != (rival.is_function, rival.space) => {
                    "is another kind of symbol"
                }
                _ if strength(symbol) > strength(rival) => {
                    owners.insert(&symbol.name, (file, symbol));
                    continue;
                }
                _ => continue,
            };
            let message = format!("`{}` {fault} in {}", symbol.name, files[owner].name);
            return Err(Error::new(Location(starts[file] + location.0), message));
        }
    }

    let mut taken: FxHashSet<Name> = owners.values().map(|(_, symbol)| symbol.name.clone()).collect();
    let mut joined = Joined { module: Module::default(), origins: Vec::new(), renames: Vec::new() };
    let functions = modules.iter().flat_map(|module| &module.functions);
    let pointed_to: FxHashSet<_> =
        functions.filter(|it| it.is_address_taken && !is_internal(&it.symbol)).map(|it| &it.symbol.name).collect();
    for (file, &module) in modules.iter().enumerate() {
        let start = Location(starts[file]);
        merge_settings(&mut joined.module, module)
            .map_err(|what| Error::new(start, format!("{what} {}", files[0].name)))?;
        let mut renames = Renames::default();
        for (symbol, _) in module.symbols().filter(|(symbol, _)| is_internal(symbol)) {
            let mut name = symbol.name.clone();
            while !taken.insert(name.clone()) {
                name = format!("{name}.{file}").into();
                renames.insert(symbol.name.clone(), name.clone());
            }
        }
        let is_kept = |symbol: &Symbol| is_internal(symbol) || owners[&*symbol.name].0 == file;
        let adopt = |symbol: &mut Symbol, location: &mut Location| {
            rename(&mut symbol.name, &renames);
            location.0 += start.0;
        };
        for (index, function) in module.functions.iter().enumerate().filter(|(_, it)| is_kept(&it.symbol)) {
            let mut function = function.clone();
            function.is_address_taken |= pointed_to.contains(&function.symbol.name);
            adopt(&mut function.symbol, &mut function.location);
            function.references.iter_mut().for_each(|name| rename(name, &renames));
            joined.module.functions.push(function);
            joined.origins.push((file, index));
        }
        for mut variable in module.variables.iter().filter(|it| is_kept(&it.symbol)).cloned() {
            adopt(&mut variable.symbol, &mut variable.location);
            if let Initializer::Data { addresses, .. } = &mut variable.initializer {
                addresses.iter_mut().for_each(|address| rename(&mut address.symbol, &renames));
            }
            joined.module.variables.push(variable);
        }
        for mut alias in module.aliases.iter().filter(|it| is_kept(&it.symbol)).cloned() {
            adopt(&mut alias.symbol, &mut alias.location);
            rename(&mut alias.target, &renames);
            joined.module.aliases.push(alias);
        }
        for (all, own) in [
            (&mut joined.module.constructors, &module.constructors),
            (&mut joined.module.destructors, &module.destructors),
        ] {
            all.extend(own.iter().map(|(priority, name)| (*priority, renames.get(name).unwrap_or(name).clone())));
        }
        joined.renames.push(Arc::new(renames));
    }
    super::constructors::fill_lists(&mut joined.module);
    Ok(joined)
}

fn merge_settings(joined: &mut Module, module: &Module) -> std::result::Result<(), &'static str> {
    fn agree<T: Clone + PartialEq>(ours: &mut Option<T>, theirs: &Option<T>) -> bool {
        theirs.as_ref().is_none_or(|theirs| ours.get_or_insert_with(|| theirs.clone()) == theirs)
    }
    if !agree(&mut joined.triple, &module.triple) {
        return Err("this module has another triple than");
    }
    if !agree(&mut joined.code_object_version, &module.code_object_version) {
        return Err("this module has another code object version than");
    }
    // A format's number is a constant in the code that prints it, so formats cannot be renumbered.
    let number = |format: &String| format.split(':').next().map(str::to_owned);
    for format in &module.printf_formats {
        match joined.printf_formats.iter().find(|other| number(other) == number(format)) {
            Some(other) if other != format => return Err("this module's printf formats clash with those linked to"),
            Some(_) => {}
            None => joined.printf_formats.push(format.clone()),
        }
    }
    joined.opencl_version = joined.opencl_version.max(module.opencl_version);
    Ok(())
}
