// The call chain of chain.c in Rust: chain spin|sleep
use std::time::{Duration, Instant};

// Stands in for std::hint::black_box, which Debian 12's compiler lacks.
fn black_box<T: Copy>(value: T) -> T {
    unsafe { std::ptr::read_volatile(&value) }
}

#[inline(never)]
fn inner(sleeps: bool) {
    let start = Instant::now();
    println!("ready");
    while start.elapsed().as_secs() < 120 {
        if sleeps {
            std::thread::sleep(Duration::from_secs(5));
        }
    }
}

#[inline(never)]
fn middle(sleeps: bool) {
    inner(black_box(sleeps));
    black_box(1);
}

#[inline(never)]
fn outer(sleeps: bool) {
    middle(black_box(sleeps));
    black_box(2);
}

fn main() {
    outer(std::env::args().nth(1).as_deref() != Some("spin"));
}
