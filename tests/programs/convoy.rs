// Six clerks queue for a mutex, which records no owner. Its holder is in slow_disk, and never in outside.
use std::{hint::black_box, sync::Mutex, thread, time::Duration};

static LEDGER: Mutex<u64> = Mutex::new(0);

#[inline(never)]
fn slow_disk() {
    thread::sleep(Duration::from_millis(8));
    black_box(1);
}

#[inline(never)]
fn outside() {
    thread::sleep(Duration::from_millis(4));
    black_box(2);
}

#[inline(never)]
fn post_entry() {
    let mut entries = LEDGER.lock().unwrap();
    slow_disk();
    *entries += 1;
}

fn main() {
    for _ in 0..6 {
        thread::spawn(|| loop {
            post_entry();
            outside();
        });
    }
    println!("ready");
    thread::sleep(Duration::from_secs(120));
}
