//! Whole kernels give the right results.

mod support;

use support::Run;

#[test]
fn matrix_products_match_the_host() {
    let module = support::compile("kernels/matmul.cu");
    let n = 45;
    let (a, b) = (|i: usize| (i % 7) as f32, |i: usize| (i % 5) as f32 - 2.0);
    let cell = |i: usize| (0..n).map(|k| a(i / n * n + k) * b(k * n + i % n)).sum::<f32>();
    for kernel in ["naive", "tiled"] {
        let run =
            Run::new(&module, kernel, 1, 1).floats((0..n * n).map(a)).floats((0..n * n).map(b));
        let mut run = run.zeros(n * n).integer(n as i32);
        (run.launch.grid, run.launch.block) = ([2, 2, 1], [32, 32, 1]);
        run.clean();
        assert_eq!(run.floats_in(2), (0..n * n).map(cell).collect::<Vec<_>>(), "{kernel}");
    }
}
