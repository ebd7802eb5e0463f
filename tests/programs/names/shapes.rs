// Spins in a method, below an inlined function.
mod geometry {
    pub struct Grid(pub u64);

    impl Grid {
        #[inline(never)]
        pub fn draw(&self) {
            println!("ready");
            while unsafe { std::ptr::read_volatile(&self.0) } > 0 {}
        }
    }

    #[inline(always)]
    pub fn show(grid: &Grid) {
        grid.draw();
        println!("drawn");
    }
}

fn main() {
    geometry::show(&geometry::Grid(1));
}
