//! Reads each file that is named, checks the IR that comes out, and prints the errors and the time taken.

use ranchero_frontend::{Family, Source};
use ranchero_ir::{Error, Location, NoMachine, verify};
use std::time::{Duration, Instant};

fn read(text: &str, family: Option<Family>, spent: &mut [Duration; 3]) -> Result<(), Error> {
    let start = Instant::now();
    let source = Source::read(text, family)?;
    spent[0] += start.elapsed();
    for (index, header) in source.module().functions.iter().enumerate().filter(|(_, header)| header.symbol.is_defined) {
        let in_module = |error: Error| Error { location: Location(error.location.0 + header.location.0), ..error };
        let start = Instant::now();
        let function = source.lower(index).map_err(in_module)?;
        spent[1] += start.elapsed();
        let start = Instant::now();
        std::hint::black_box(source.key(index));
        spent[2] += start.elapsed();
        verify(&function, &NoMachine).map_err(in_module)?;
    }
    Ok(())
}

fn main() -> std::io::Result<()> {
    let (mut spent, mut instructions, mut family) = ([Duration::ZERO; 3], 0, None);
    for path in std::env::args().skip(1) {
        if path == "--r600" {
            family = Some(Family::R600);
            continue;
        }
        let text = String::from_utf8_lossy(&std::fs::read(&path)?).into_owned();
        instructions += text.lines().filter(|line| line.starts_with("  ")).count();
        if let Err(error) = read(&text, family, &mut spent) {
            println!("{path}:{}: {error}", text[..error.location.0 as usize].matches('\n').count() + 1);
        }
    }
    let [module, bodies, keys] = spent.map(|time| time.as_nanos() / instructions.max(1) as u128);
    println!("{instructions} instructions; ns each: {module} for the module, {bodies} for bodies, {keys} for keys");
    Ok(())
}
