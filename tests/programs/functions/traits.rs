// traits.rs: Rust functions of each kind write to `TABLE` a known number of times.
static mut TABLE: [u32; 16] = [0; 16];

#[inline(always)]
fn inlined(index: usize) {
    unsafe { (std::ptr::addr_of_mut!(TABLE) as *mut u32).add(index).write_volatile(1) }
}

#[inline(never)]
fn generic<T>() {
    inlined(std::mem::size_of::<T>());
}

struct Grid;

trait Step {
    fn step(&self);
}

impl Grid {
    #[inline(never)]
    fn fill(&self) {
        inlined(2);
    }
}

impl Step for Grid {
    #[inline(never)]
    fn step(&self) {
        inlined(3);
    }
}

fn main() {
    generic::<u8>();
    generic::<u64>();
    Grid.fill();
    Grid.step();
}
