//! Links an [`Object`] into the shared object that the ROCm loader takes.
//!
//! Three segments follow each other: read-only, code, writable. References from code are resolved here,
//! and pointers in data are left to the loader.

use crate::object::{Contents, Entry, Fixup, check_names, elf_error};
use crate::relocatable::section_header;
use crate::{Object, RelocationKind, Section, SectionKind, Stream};
use object::write::elf::{ProgramHeader, Rel, SectionIndex, Writer};
use object::{Endianness, elf};
use ranchero_ir::{Error, Linkage, Location, Module, Result, Visibility};
use rustc_hash::FxHashMap;

const PAGE: u64 = 0x1000;
const PROGRAM_HEADER_BYTES: u64 = 56;
const DYNAMIC_ENTRY_BYTES: u64 = 16;
const RELOCATION_BYTES: u64 = 24;
const SYMBOL_BYTES: u64 = 24;
const GOT: Section = Section::new(".got", SectionKind::Writable);
/// The symbols that a linker defines at the ends of the lists of constructors and destructors.
const LIST_ENDS: [(&str, &str, SectionKind); 2] = [
    ("__init_array_start", "__init_array_end", SectionKind::Constructors),
    ("__fini_array_start", "__fini_array_end", SectionKind::Destructors),
];

/// The order of sections in the file. The dynamic tables follow the notes, and `.dynamic` the code.
fn rank(kind: SectionKind) -> u8 {
    match kind {
        SectionKind::LoadedNote => 0,
        SectionKind::ReadOnly => 1,
        SectionKind::Code => 2,
        SectionKind::Constructors => 3,
        SectionKind::Destructors => 4,
        SectionKind::Writable => 5,
        SectionKind::Zeroed => 6,
        SectionKind::Note | SectionKind::Information => 7,
    }
}

#[derive(Clone, Copy, Default)]
struct Place {
    index: SectionIndex,
    offset: u64,
    address: u64,
}

fn is_exported(entry: &Entry) -> bool {
    !entry.is_local() && entry.visibility != Visibility::Hidden
}

fn segment(
    p_type: elf::ProgramType,
    p_flags: elf::ProgramFlags,
    start: Place,
    bytes: u64,
    p_align: u64,
) -> ProgramHeader {
    let Place { offset: p_offset, address, .. } = start;
    ProgramHeader {
        p_type,
        p_flags,
        p_offset,
        p_vaddr: address,
        p_paddr: address,
        p_filesz: bytes,
        p_memsz: bytes,
        p_align,
    }
}

impl Object {
    /// `module` is only for locating errors.
    pub fn into_loadable(mut self, module: &Module) -> Result<Vec<u8>> {
        check_names(&self)?;
        self.define_list_ends();
        if let Some(entry) = self.symbols.iter().find(|entry| entry.section.is_none() && entry.linkage != Linkage::Weak)
        {
            let location = module.symbols().find(|(symbol, _)| symbol.name == entry.name).map(|(_, location)| location);
            let message = format!("`{}` is used but not defined, and a code object must be complete", entry.name);
            return Err(Error::new(location.unwrap_or_default(), message));
        }
        let got = self.make_got();
        let mut order: Vec<_> = (0..self.sections.len()).collect();
        order.sort_by_key(|&section| rank(self.sections[section].section.kind));
        let ranked = |ranks: std::ops::RangeInclusive<u8>| {
            let is_within = |section: &&usize| ranks.contains(&rank(self.sections[**section].section.kind));
            order.iter().filter(is_within).copied().collect::<Vec<_>>()
        };
        let [notes, constants, code, data, unloaded] = [0..=0, 1..=1, 2..=2, 3..=6, 7..=7].map(ranked);
        let exported: Vec<_> = (0..self.symbols.len()).filter(|&symbol| is_exported(&self.symbols[symbol])).collect();
        let mut listed: Vec<_> = self.symbols.iter().filter(|entry| entry.linkage != Linkage::Private).collect();
        listed.sort_by_key(|entry| is_exported(entry));
        let all_fixups = self.sections.iter().flat_map(|contents| &contents.fixups);
        let pointer_count = all_fixups.filter(|fixup| fixup.kind == RelocationKind::Absolute64).count();
        let dynamic_count = if pointer_count == 0 { 6 } else { 9 };
        let header_count = 6 + notes.len() as u32;

        let mut file =
            Vec::with_capacity(self.sections.iter().map(|contents| contents.bytes.len()).sum::<usize>() + 4096);
        let mut writer = Writer::new(Endianness::Little, true, &mut file);
        let mut places = vec![Place::default(); self.sections.len()];
        // Each segment is loaded further from its place in the file than the one before, onto pages of its own.
        let step = self.sections.iter().map(|contents| contents.align).fold(PAGE, u64::max);
        let mut zeroed_end = 0_u64;
        let mut reserve = |writer: &mut Writer, sections: &[usize], shift: Option<u64>| {
            for &section in sections {
                let contents = &self.sections[section];
                let offset = writer.reserve(contents.bytes.len() as u64, contents.align);
                let address =
                    shift.map_or(0, |shift| (offset + shift).max(zeroed_end).next_multiple_of(contents.align));
                zeroed_end = zeroed_end.max(shift.map_or(0, |_| address + contents.size));
                places[section] = Place { index: writer.reserve_section_index(), offset, address };
            }
            zeroed_end
        };
        writer.reserve_file_header();
        let program_headers = writer.reserved_len();
        writer.reserve_program_headers(header_count);
        writer.reserve_null_section_index();
        reserve(&mut writer, &notes, Some(0));
        writer.reserve_null_dynamic_symbol_index();
        let mut dynamic_indices = vec![0; self.symbols.len()];
        exported.iter().for_each(|&symbol| dynamic_indices[symbol] = writer.reserve_dynamic_symbol_index().0);
        let dynamic_names: Vec<_> =
            exported.iter().map(|&symbol| writer.add_dynamic_string(self.symbols[symbol].name.as_bytes())).collect();
        let dynamic_symbols = writer.dynamic_symbol_count();
        let (dynsym_index, dynsym) = (writer.reserve_dynsym_section_index(), writer.reserve_dynsym());
        writer.reserve_hash_section_index();
        let hash = writer.reserve_hash(dynamic_symbols, dynamic_symbols);
        writer.require_dynstr();
        writer.reserve_dynstr_section_index();
        let dynstr = writer.reserve_dynstr().map_err(elf_error)?;
        let rela_dyn = (pointer_count != 0).then(|| {
            writer.reserve_section_index();
            (writer.add_section_name(b".rela.dyn"), writer.reserve_relocations(pointer_count, true))
        });
        reserve(&mut writer, &constants, Some(0));
        let constants_end = writer.reserved_len();
        reserve(&mut writer, &code, Some(step));
        let code_end = writer.reserved_len();
        writer.reserve_dynamic_section_index();
        let dynamic = writer.reserve_dynamic(dynamic_count);
        let dynamic = Place { offset: dynamic, address: dynamic + 2 * step, ..Place::default() };
        let dynamic_bytes = dynamic_count as u64 * DYNAMIC_ENTRY_BYTES;
        let memory_end = reserve(&mut writer, &data, Some(2 * step)).max(dynamic.address + dynamic_bytes);
        let data_end = writer.reserved_len();
        reserve(&mut writer, &unloaded, None);
        let names: Vec<_> =
            self.sections.iter().map(|it| writer.add_section_name(it.section.name.as_bytes())).collect();
        writer.reserve_null_symbol_index();
        listed.iter().for_each(|entry| _ = writer.reserve_symbol_index(entry.section.map(|at| places[at].index)));
        let symbol_names: Vec<_> = listed.iter().map(|entry| writer.add_string(entry.name.as_bytes())).collect();
        writer.reserve_symtab_section_index();
        writer.reserve_symtab();
        writer.require_strtab();
        writer.reserve_strtab_section_index();
        writer.reserve_strtab().map_err(elf_error)?;
        writer.reserve_shstrtab_section_index();
        writer.reserve_shstrtab().map_err(elf_error)?;
        writer.reserve_section_headers();

        let address_of = |entry: &Entry| entry.section.map_or(0, |section| places[section].address + entry.offset);
        let to_elf = |entry: &Entry, name| {
            entry.to_elf(
                name,
                entry.section.map(|section| places[section].index.0),
                address_of(entry),
                !is_exported(entry),
            )
        };
        let mut pointers = Vec::new();
        let mut images = Vec::new();
        for (contents, place) in self.sections.iter().zip(&places) {
            let mut bytes = contents.bytes.clone();
            for fixup in &contents.fixups {
                let (entry, r_offset) = (&self.symbols[fixup.symbol], place.address + fixup.offset);
                let slot = got.get(&fixup.symbol).filter(|_| fixup.kind.uses_got());
                let target = slot.map_or(address_of(entry), |&(section, offset)| places[section].address + offset);
                let target = target.wrapping_add_signed(fixup.addend);
                if fixup.kind != RelocationKind::Absolute64 {
                    Contents::patch(&mut bytes, fixup, resolve(fixup, entry, target.wrapping_sub(r_offset))?);
                    continue;
                }
                let (kind, r_sym, r_addend) = match entry.visibility {
                    Visibility::Default if is_exported(entry) => {
                        (fixup.kind, dynamic_indices[fixup.symbol], fixup.addend)
                    }
                    _ if entry.section.is_none() => (fixup.kind, 0, fixup.addend),
                    _ => (RelocationKind::Base64, 0, target as i64),
                };
                pointers.push(Rel { r_offset, r_sym, r_type: elf::RelocationType(kind as u32), r_addend });
            }
            images.push(bytes);
        }

        let (read, start) = (elf::PF_R, Place::default());
        let table = Place { offset: program_headers, address: program_headers, ..start };
        let first_code = places[code[0]];
        let writable = segment(elf::PT_LOAD, read | elf::PF_W, dynamic, data_end - dynamic.offset, step);
        writer.write_file_header(&self.header.for_file(elf::ET_DYN)).map_err(elf_error)?;
        writer.write_align_program_headers();
        let segments = [
            segment(elf::PT_PHDR, read, table, u64::from(header_count) * PROGRAM_HEADER_BYTES, 8),
            segment(elf::PT_LOAD, read, start, constants_end, step),
            segment(elf::PT_LOAD, read | elf::PF_X, first_code, code_end - first_code.offset, step),
            ProgramHeader { p_memsz: (memory_end - dynamic.address).max(writable.p_filesz), ..writable },
            segment(elf::PT_DYNAMIC, read | elf::PF_W, dynamic, dynamic_bytes, 8),
            segment(elf::PT_GNU_STACK, read | elf::PF_W, start, 0, 0),
        ];
        let note_segments =
            notes.iter().map(|&note| segment(elf::PT_NOTE, read, places[note], self.sections[note].size, 4));
        segments.into_iter().chain(note_segments).for_each(|header| writer.write_program_header(&header));
        let write = |writer: &mut Writer, sections: &[usize]| {
            for &section in sections {
                writer.pad_until(places[section].offset);
                writer.write(&images[section]);
            }
        };
        write(&mut writer, &notes);
        writer.write_null_dynamic_symbol();
        for (&symbol, name) in exported.iter().zip(dynamic_names) {
            writer.write_dynamic_symbol(&to_elf(&self.symbols[symbol], writer.dynamic_string_offset(Some(name))));
        }
        let name_hash =
            |index: u32| Some(elf::hash(self.symbols[exported[index.checked_sub(1)? as usize]].name.as_bytes()));
        writer.write_hash(dynamic_symbols, dynamic_symbols, name_hash);
        writer.write_dynstr();
        let mut entries = Vec::new();
        if let Some((_, offset)) = rela_dyn {
            writer.write_align_relocation();
            pointers.iter().for_each(|pointer| writer.write_relocation(true, pointer));
            let bytes = pointer_count as u64 * RELOCATION_BYTES;
            entries.extend([(elf::DT_RELA, offset), (elf::DT_RELASZ, bytes), (elf::DT_RELAENT, RELOCATION_BYTES)]);
        }
        write(&mut writer, &constants);
        write(&mut writer, &code);
        entries.extend([(elf::DT_SYMTAB, dynsym), (elf::DT_SYMENT, SYMBOL_BYTES), (elf::DT_STRTAB, dynstr)]);
        entries.extend([(elf::DT_STRSZ, writer.dynstr_len().into()), (elf::DT_HASH, hash), (elf::DT_NULL, 0)]);
        writer.write_align_dynamic();
        entries.into_iter().try_for_each(|(tag, value)| writer.write_dynamic(tag, value)).map_err(elf_error)?;
        write(&mut writer, &data);
        write(&mut writer, &unloaded);
        writer.write_null_symbol();
        for (entry, name) in listed.iter().zip(symbol_names) {
            writer.write_symbol(&to_elf(entry, writer.string_offset(Some(name))));
        }
        writer.write_strtab();
        writer.write_shstrtab();

        let describe = |writer: &mut Writer, sections: &[usize]| {
            for &section in sections {
                let (name, place) = (writer.section_name_offset(Some(names[section])), places[section]);
                writer.write_section_header(&section_header(
                    &self.sections[section],
                    name,
                    place.address,
                    place.offset,
                ));
            }
        };
        writer.write_null_section_header();
        describe(&mut writer, &notes);
        writer.write_dynsym_section_header(dynsym, 1);
        writer.write_hash_section_header(hash);
        writer.write_dynstr_section_header(dynstr);
        if let Some((name, offset)) = rela_dyn {
            writer.write_section_header(&object::write::elf::SectionHeader {
                sh_name: writer.section_name_offset(Some(name)),
                sh_type: elf::SHT_RELA,
                sh_flags: elf::SHF_ALLOC,
                sh_addr: offset,
                sh_offset: offset,
                sh_size: pointer_count as u64 * RELOCATION_BYTES,
                sh_link: dynsym_index.0,
                sh_info: 0,
                sh_addralign: 8,
                sh_entsize: RELOCATION_BYTES,
            });
        }
        describe(&mut writer, &constants);
        describe(&mut writer, &code);
        writer.write_dynamic_section_header(dynamic.address);
        describe(&mut writer, &data);
        describe(&mut writer, &unloaded);
        writer.write_symtab_section_header(1 + listed.partition_point(|entry| !is_exported(entry)) as u32);
        writer.write_strtab_section_header();
        writer.write_shstrtab_section_header();
        Ok(file)
    }

    fn define_list_ends(&mut self) {
        for (start, end, kind) in LIST_ENDS {
            let first = self.sections.iter().position(|contents| contents.section.kind == kind);
            let last = self.sections.iter().rposition(|contents| contents.section.kind == kind);
            for entry in self.symbols.iter_mut().filter(|entry| entry.section.is_none()) {
                let (section, offset) = match last {
                    Some(last) if *entry.name == *end => (last, self.sections[last].size),
                    _ if *entry.name == *start || *entry.name == *end => (first.unwrap_or(0), 0),
                    _ => continue,
                };
                (entry.section, entry.offset, entry.visibility) = (Some(section), offset, Visibility::Hidden);
            }
        }
    }

    /// Gives each symbol that code reaches through the GOT a slot there, as a section and an offset.
    fn make_got(&mut self) -> FxHashMap<usize, (usize, u64)> {
        let fixups = self.sections.iter().flat_map(|contents| &contents.fixups);
        let symbols: Vec<_> = fixups.filter(|fixup| fixup.kind.uses_got()).map(|fixup| fixup.symbol).collect();
        let mut slots = FxHashMap::default();
        for symbol in symbols {
            slots.entry(symbol).or_insert_with(|| {
                self.section(&GOT);
                self.align(8);
                let contents = &mut self.sections[self.current];
                let offset = contents.size;
                contents.fixups.push(Fixup { offset, kind: RelocationKind::Absolute64, symbol, addend: 0 });
                self.zeros(8);
                (self.current, offset)
            });
        }
        slots
    }
}

/// The bits that a fixup stores, given how far its target lies from it.
fn resolve(fixup: &Fixup, entry: &Entry, distance: u64) -> Result<u64> {
    match fixup.kind {
        RelocationKind::Relative64 | RelocationKind::Relative32Low | RelocationKind::GotRelative32Low => Ok(distance),
        RelocationKind::Relative32High | RelocationKind::GotRelative32High => Ok(distance >> 32),
        _ => {
            Err(Error::new(Location::default(), format!("a loader cannot supply `{}` as a 32-bit address", entry.name)))
        }
    }
}
