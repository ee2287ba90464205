// shelves.rs: a generic function, a closure, a destructor and the standard library. Its comments are as in twins.cc.
use std::collections::HashMap;

struct Shelf {
    name: String,
}

impl Drop for Shelf {
    fn drop(&mut self) {
        println!("cleared {}", self.name); // ran
    }
}

fn describe<T: std::fmt::Debug>(item: T, twice: bool) -> String {
    if twice {
        return format!("{:?} {:?}", item, item); // never
    }
    format!("{:?}", item) // ran
}

fn keep(shelf: Shelf, name: String) -> (Shelf, String) {
    println!("kept {}", name); // ran
    (shelf, name)
} // ran

#[inline(never)]
fn idle() {
    println!("idle"); // never
}

fn main() {
    let many = std::env::args().count() > 5;
    let mut stock = HashMap::new();
    for word in ["oat", "rye", "oat"] {
        stock.entry(word).and_modify(|count| *count += 1).or_insert(1); // ran
    }
    if many {
        idle(); // never
        println!("{}", describe(1.5, many)); // never
    }
    keep(Shelf { name: describe(stock.len(), many) }, describe("top", many)); // ran
}
