// askers.rs: prints the address of each block with the function that it must be named after.
use std::collections::HashMap;

#[derive(Debug)]
struct Grid(Vec<u64>);

impl Default for Grid {
    #[inline(never)]
    fn default() -> Grid {
        Grid(vec![7; 1111])
    }
}

#[inline(never)]
fn collected(count: u32) -> Vec<u32> {
    (0..count).filter(|number| number % 3 > 0).collect()
}

#[inline(never)]
fn table(count: u64) -> HashMap<u64, u64> {
    let mut map = HashMap::new();
    for key in 0..count {
        map.insert(key, key);
    }
    map
}

#[inline(never)]
fn text(number: usize) -> String {
    let mut text = format!("{:>100}", number);
    text.push('!');
    text
}

fn main() {
    let count = std::env::args().count() * 100;
    let (grid, numbers, map, text) = (Grid::default(), collected(count as u32), table(count as u64), text(count));
    println!("{} <askers::Grid as core::default::Default>::default", grid.0.as_ptr() as usize);
    println!("{} askers::collected", numbers.as_ptr() as usize);
    println!("{} askers::table", &map[&1] as *const u64 as usize);
    println!("{} askers::text", text.as_ptr() as usize);
    std::process::exit(0);
}
