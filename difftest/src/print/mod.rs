//! Prints a program as a module of LLVM IR, with only the functions, variables and opening values that it uses.

mod body;

use crate::program::{Frame, Function, Passing, Program, REGION_BYTES};
use body::Printer;
use ranchero_frontend::type_name;
use std::fmt::{self, Write};

/// For each half of a region, a type (`!4`, `!5`) and a list of one scope (`!10`, `!11`). `!6` is the types' parent.
const ALIAS_METADATA: &str = r#"!0 = !{!"root"}
!1 = !{!"any", !0, i64 0}
!2 = !{!"low", !1, i64 0}
!3 = !{!"high", !1, i64 0}
!4 = !{!2, !2, i64 0}
!5 = !{!3, !3, i64 0}
!6 = !{!1, !1, i64 0}
!7 = distinct !{!7}
!8 = distinct !{!8, !7}
!9 = distinct !{!9, !7}
!10 = !{!8}
!11 = !{!9}"#;

fn mentions(text: &str, name: &str) -> bool {
    text.contains(name)
        && text.match_indices(name).any(|(at, _)| !text[at + name.len()..].starts_with(char::is_alphanumeric))
}

impl fmt::Display for Program {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mut text = String::new();
        for (index, function) in self.functions.iter().enumerate().rev() {
            if index + 1 == self.functions.len() || mentions(&text, &format!("@f{index}")) {
                text.insert_str(0, &self.function_text(index, function));
            }
        }
        if text.contains("@table") {
            write!(f, "@table = internal addrspace(4) constant [{} x i8] c\"", self.table.len())?;
            self.table.iter().try_for_each(|byte| write!(f, "\\{byte:02X}"))?;
            writeln!(f, "\", align 16")?;
        }
        if text.contains("@shared") {
            let bytes = REGION_BYTES * self.group_size();
            writeln!(f, "@shared = internal addrspace(3) global [{bytes} x i8] poison, align 16")?;
        }
        let [single, other] = [self.flushes_denormals, self.flushes_other_denormals]
            .map(|flushes| if flushes { "preserve-sign,preserve-sign" } else { "ieee,ieee" });
        let modes = format!(r#""denormal-fp-math"="{other}" "denormal-fp-math-f32"="{single}""#);
        let bounds = format!("\"amdgpu-flat-work-group-size\"=\"1,{}\"", self.group_size().next_multiple_of(64));
        writeln!(f, "{text}\nattributes #0 = {{ convergent nounwind {modes} {bounds} }}")?;
        if text.contains(", !") { writeln!(f, "{ALIAS_METADATA}") } else { Ok(()) }
    }
}

/// The end of a function's list of parameters, and the lines that take a struct of them apart.
fn parameters(function: &Function) -> (String, String) {
    let whole = function.parameter_struct();
    let (mut list, mut lines) = match function.passing {
        Passing::Apart => Default::default(),
        Passing::Struct => (format!(", {whole} %all"), String::new()),
        Passing::Memory => (
            format!(", ptr addrspace(5) byval({whole}) %copy"),
            format!(
                "  %all = load {whole}, ptr addrspace(5) %copy\n  store {whole} zeroinitializer, ptr addrspace(5) %copy\n"
            ),
        ),
    };
    for (number, &ty) in function.parameters().iter().enumerate() {
        _ = match function.passing {
            Passing::Apart => write!(list, ", {} %p{number}", type_name(ty)),
            _ => writeln!(lines, "  %p{number} = extractvalue {whole} %all, {number}"),
        };
    }
    (list, lines)
}

impl Program {
    fn function_text(&self, index: usize, function: &Function) -> String {
        let (head, unaliased) = match index + 1 == self.functions.len() {
            true => ("amdgpu_kernel void @test".into(), " noalias"),
            false => (format!("{}{} @f{index}", function.linkage, function.passed_result()), ""),
        };
        let ((parameters, unpacking), body) = (parameters(function), Printer::body(function));
        let mut opening = String::new();
        for line in self.prologue().lines().rev() {
            let name = line.split(' ').next().unwrap_or_default();
            if mentions(&opening, name) || mentions(&body, name) {
                opening.insert_str(0, &format!("  {line}\n"));
            }
        }
        let buffers = format!("ptr addrspace(1){unaliased} %out, ptr addrspace(1){unaliased} readonly %in");
        let attributes = function.attributes;
        format!(
            "\ndefine {head}({buffers}, i32 %u0, i32 %u1{parameters}) {attributes}#0 {{\nb0:\n{opening}{unpacking}{body}}}\n"
        )
    }

    /// The values that expressions may name.
    fn prologue(&self) -> String {
        let (item, group) = if self.is_r600 {
            ("r600.read.tidig", "r600.read.tgid")
        } else {
            ("amdgcn.workitem.id", "amdgcn.workgroup.id")
        };
        let (size, results, stride) = (self.group_size(), self.results_offset(), self.result_bytes);
        let place = if size == 1 { "0" } else { "%item" };
        let item = match self.group_shape {
            [_, 1, 1] => format!("%item = call i32 @llvm.{item}.x()"),
            [width, height, _] => format!(
                "%x = call i32 @llvm.{item}.x()\n%y = call i32 @llvm.{item}.y()\n%z = call i32 @llvm.{item}.z()
%plane = mul nuw i32 %z, {height}\n%row = add i32 %plane, %y\n%left = mul i32 %row, {width}\n%item = add nsw i32 %left, %x"
            ),
        };
        let frame = match self.frame {
            Frame::Exact => format!("%frame = alloca [{REGION_BYTES} x i8], align 16, addrspace(5)"),
            Frame::Far(offset) => format!(
                "%large = alloca [{} x i8], align 64, addrspace(5)
%frame = getelementptr inbounds i8, ptr addrspace(5) %large, i32 {offset}",
                offset + REGION_BYTES
            ),
            Frame::Dynamic(value) => format!(
                "%slack = and i32 {value}, 31\n%room = add i32 %slack, {REGION_BYTES}
%frame = alloca i8, i32 %room, align 16, addrspace(5)"
            ),
        };
        let mut copies = String::new();
        for (index, function) in self.functions.iter().enumerate().filter(|(_, it)| it.passing == Passing::Memory) {
            _ = writeln!(copies, "%passed{index} = alloca {}, addrspace(5)", function.parameter_struct());
        }
        let resource = |name: &str, base: &str, stride: u32, bytes: u32| {
            let arguments = format!("ptr addrspace(1) {base}, i16 {stride}, i64 {bytes}, i32 {}", 0x27000);
            format!("{name} = call ptr addrspace(8) @llvm.amdgcn.make.buffer.rsrc({arguments})")
        };
        let resources = [
            resource("%whole", "%out", 0, results),
            resource("%records", "%out", REGION_BYTES, results),
            resource("%input", "%in", 0, self.input.len() as u32),
            resource("%mine", "%own", 0, REGION_BYTES),
            resource("%short", "%own", 0, REGION_BYTES / 2),
        ];
        let resources = resources.join("\n");
        format!(
            "{copies}%words = alloca [8 x i32], align 4, addrspace(5)
{item}
{frame}
%group = call i32 @llvm.{group}.x()
%first = mul nuw nsw i32 %group, {size}
%id = add nuw nsw i32 %first, {place}
%own = getelementptr inbounds [{REGION_BYTES} x i8], ptr addrspace(1) %out, i32 %id, i32 {REGION_BYTES}
%local = getelementptr inbounds [{REGION_BYTES} x i8], ptr addrspace(3) @shared, i32 {place}
%rows = getelementptr inbounds i8, ptr addrspace(1) %out, i32 {results}
%results = getelementptr inbounds [{stride} x i8], ptr addrspace(1) %rows, i32 %id
{resources}
%buffer = addrspacecast ptr addrspace(8) %whole to ptr addrspace(7)
%fat = getelementptr inbounds [{REGION_BYTES} x i8], ptr addrspace(7) %buffer, i32 %id, i32 {REGION_BYTES}
%apart = addrspacecast ptr addrspace(8) %mine to ptr addrspace(7)"
        )
    }
}
