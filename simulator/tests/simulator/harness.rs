//! Assembles a test's GCN kernel into an object, and runs it.

use object::write::{Object, Symbol, SymbolSection};
use object::{
    Architecture, BinaryFormat, Endianness, FileFlags, SectionKind, SymbolFlags, SymbolKind, SymbolScope, elf,
};
use ranchero_gcn_isa::{Operand, Processor, Statement, assemble, encode};
use ranchero_simulator::{LaunchFile, Outcome, Program};

/// The kernel `k`. It starts with the scratch descriptor in `s[0:3]`, the address of its arguments in `s[4:5]`, its
/// group in `s6`, its scratch offset in `s7` and its work-item in `v0`.
#[derive(Clone, Copy)]
pub struct Kernel<'a> {
    pub processor: &'a str,
    pub vgprs: u32,
    pub sgprs: u32,
    pub lds: u32,
    pub private: u32,
}

pub const GFX900: Kernel = Kernel { processor: "gfx900", vgprs: 16, sgprs: 32, lds: 0, private: 0 };

/// Puts the first argument in `s[8:9]`, and four times the work-item in `v1`.
pub const PROLOGUE: &str = "s_load_dwordx2 s[8:9], s[4:5], 0\n v_lshlrev_b32 v1, 2, v0\n s_waitcnt lgkmcnt(0)\n";

fn machine_code(text: &str, processor: &Processor) -> Vec<u8> {
    let statements = assemble(text, processor).unwrap().statements;
    let words = |statement: &Statement| match statement {
        Statement::Inst(inst) => encode(inst, processor).unwrap().words.to_vec(),
        Statement::Label(_) => Vec::new(),
    };
    let mut code: Vec<u32> = Vec::new();
    for statement in &statements {
        let mut own = words(statement);
        if let Statement::Inst(inst) = statement
            && let Operand::Label(label) = inst.sources[0]
        {
            let target =
                statements.iter().take_while(|other| **other != Statement::Label(label)).flat_map(words).count();
            own[0] |= target.wrapping_sub(code.len() + 1) as u32 & 0xffff;
        }
        code.extend(own);
    }
    code.into_iter().flat_map(u32::to_le_bytes).collect()
}

impl Kernel<'_> {
    /// In the layout of `mesa3d`, where the code follows its header.
    pub fn object(&self, text: &str) -> Vec<u8> {
        let processor = Processor::from_name(self.processor).unwrap();
        let mut header = [0u32; 64];
        header[4] = 256;
        header[12] = (self.vgprs / 4 - 1) | (self.sgprs / 8 - 1) << 6 | 0xf0 << 12 | 1 << 21 | 1 << 23;
        header[13..17].copy_from_slice(&[1 | 6 << 1 | 1 << 7, 1 | 1 << 3, self.private, self.lds]);
        let bytes: Vec<u8> =
            header.into_iter().flat_map(u32::to_le_bytes).chain(machine_code(text, &processor)).collect();
        let mut object = Object::new(BinaryFormat::Elf, Architecture::X86_64, Endianness::Little);
        object.flags = FileFlags::Elf {
            os_abi: elf::OsAbi(66),
            abi_version: 0,
            e_flags: elf::FileFlags(processor.elf_flags(false)),
        };
        let section = object.add_section(Vec::new(), b".text".to_vec(), SectionKind::Text);
        object.append_section_data(section, &bytes, 256);
        object.add_symbol(Symbol {
            name: b"k".to_vec(),
            value: 0,
            size: bytes.len() as u64,
            kind: SymbolKind::Text,
            scope: SymbolScope::Dynamic,
            weak: false,
            section: SymbolSection::Section(section),
            flags: SymbolFlags::Elf { st_info: elf::SymbolInfo(0x1a), st_other: elf::SymbolOther(0) },
        });
        let mut file = object.write().unwrap();
        // The writer knows no AMD GPU, so the machine is put in afterwards.
        file[18..20].copy_from_slice(&elf::EM_AMDGPU.0.to_le_bytes());
        file
    }

    /// `launch` is the inside of a launch, without its kernel.
    pub fn launch(&self, text: &str, launch: &str) -> Outcome {
        let file = LaunchFile::parse(&format!(r#"{{"launches": [{{"kernel": "k", {launch}}}]}}"#)).unwrap();
        Program::load(&self.object(text)).unwrap().run(&file.launches[0])
    }

    /// Runs one group of `items` between the prologue and `s_endpgm`, and gives the fault or the mismatch.
    pub fn fault(&self, body: &str, items: u32, arguments: &str) -> Option<String> {
        let launch = format!(r#""global": [{items}, 1, 1], "local": [{items}, 1, 1], "args": [{arguments}]"#);
        self.launch(&format!("{PROLOGUE}{body}\ns_endpgm"), &launch).error
    }

    /// Checks what each work-item has in `v2` after the body.
    #[track_caller]
    pub fn check_values(&self, body: &str, expected: &[i64]) {
        let argument = format!(r#"{{"buffer": "u32", "expect": {expected:?}}}"#);
        let body = format!("{body}\n s_waitcnt 0\n global_store_dword v1, v2, s[8:9]");
        assert_eq!(self.fault(&body, expected.len() as u32, &argument), None);
    }
}
