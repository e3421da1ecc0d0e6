//! Checks every row of the opcode table, in every encoding family, against `llvm-mc`: our text must assemble to our
//! words. The argument is the path of `llvm-mc`.

#[path = "../tests/isa/samples.rs"]
mod samples;

use ranchero_gcn_isa::{Opcode, Processor, encode};
use std::collections::HashSet;
use std::io::Write;
use std::process::{Command, ExitCode, Stdio};

fn main() -> std::io::Result<ExitCode> {
    let assembler = std::env::args().nth(1).unwrap_or("llvm-mc-22".into());
    let (mut checked, mut wrong) = (0, 0);
    for name in ["gfx600", "gfx704", "gfx803", "gfx810", "gfx900", "gfx906"] {
        let processor = Processor::from_name(name).map_err(std::io::Error::other)?;
        let insts: Vec<_> = Opcode::all().flat_map(|opcode| samples::samples(opcode, &processor)).collect();
        let text: String = insts.iter().map(|inst| inst.to_text(&processor) + "\n").collect();
        let mut child = Command::new(&assembler)
            .args(["-triple=amdgcn", "-show-encoding", &format!("-mcpu={name}")])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()?;
        // The assembler reads all of its input before it writes.
        child.stdin.take().expect("the input is piped").write_all(text.as_bytes())?;
        let output = child.wait_with_output()?;
        let (listing, errors) = (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
        let line_of = |error: &str| error.strip_prefix("<stdin>:")?.split(':').next()?.parse().ok();
        let refused: HashSet<usize> =
            errors.lines().filter(|line| line.contains("error:")).filter_map(line_of).collect();
        let mut encodings = listing.lines().filter_map(|line| line.split_once("; encoding: "));
        for (index, (inst, line)) in insts.iter().zip(text.lines()).enumerate() {
            let words = encode(inst, &processor).expect("the samples are legal").words;
            let bytes: Vec<_> =
                words.iter().flat_map(|word| word.to_le_bytes()).map(|byte| format!("{byte:#04x}")).collect();
            let ours = format!("[{}]", bytes.join(","));
            let theirs = if refused.contains(&(index + 1)) { None } else { encodings.next().map(|found| found.1) };
            checked += 1;
            if theirs != Some(&ours) {
                wrong += 1;
                println!("{name}: {line}: we make {ours}, llvm-mc {}", theirs.unwrap_or("refuses it"));
            }
        }
    }
    println!("{checked} instructions of {} opcodes checked, {wrong} differ", Opcode::COUNT);
    Ok(if wrong == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
