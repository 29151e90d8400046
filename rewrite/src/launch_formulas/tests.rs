use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

/// What becomes of a launch of `k` with `grid` blocks of 256 threads, when its arguments change.
fn follow(source: &str, grid: [u32; 2], old: &[i64], new: &[i64]) -> Followed {
    let [old, new] = [old, new].map(|args| args.iter().copied().map(Some).collect::<Vec<_>>());
    let recorded = [grid[0], grid[1], 1, 256, 1, 1, 0];
    LaunchFormulas::of(&[source.as_bytes()], 1, "k").follow(recorded, &old, &new)
}

fn blocks(x: u32, y: u32) -> Followed {
    Followed::Launch([x, y, 1, 256, 1, 1, 0], Vec::new())
}

#[test]
fn follows_the_usual_ways_to_round_up() {
    let head = "#define T 256\n#define DIV(a, b) (((a) + (b) - 1) / (b))\n\
                inline int up(int a, int b) { return (a + b - 1) / b; }\nconst int kT = 1 << 8;\n";
    for launch in [
        "k<<<(n + 255) / 256, 256>>>(n);",
        "k<<<DIV(n, T), T>>>(n);",
        "int threads = kT, blocks = up(n, threads); k<<<blocks, threads>>>(n);",
        "dim3 block(T); dim3 grid((size_t)ceil((float)n / block.x), 1); k<<<grid, block>>>(n);",
        "dim3 grid; grid.x = n / T + (n % T ? 1 : 0); k<<<grid, T, 0, stream>>>(n);",
        "unsigned blocks; blocks = static_cast<int>(n - 1) / 256 + 1; k<<<blocks, 256>>>((int)n);",
        "dim3 grid; grid = dim3(1); grid = dim3(DIV(n, T)); k<<<grid, T>>>(n); grid = dim3(2);",
        "int a, b; a = b = n; k<<<DIV(a, T), T>>>(n);",
        "{ int n = 5; } if (n > 2000) puts(\"\"); k<<<std::min(up(n, T), 99), T>>>(n);",
    ] {
        let source = format!("{head}int main() {{ int n = 1024; {launch} }}");
        assert_eq!(follow(&source, [4, 1], &[1024], &[2085]), blocks(9, 1), "{launch}");
    }
}

#[test]
fn a_macro_in_the_grid_is_traced_to_the_argument_that_holds_it() {
    let source = "#ifdef A\n#define NI 512\n#else\n#define NI 8\n#endif\n\
                  void run(float* a, int ni) { k<<<dim3(NI, 2), 256>>>(ni); }\n\
                  int main() { int ni = NI; run(0, ni); }";
    assert_eq!(follow(source, [512, 2], &[512], &[7]), blocks(7, 2));
}

#[test]
fn a_size_that_the_kernel_never_gets_stays() {
    let source = "int main(int argc, char** argv) { int rows = 9, cols = 64;\n\
                  if (argc > 1) rows = atoi(argv[1]); k<<<rows, 256>>>(cols); }";
    assert_eq!(follow(source, [20, 1], &[64], &[33]), blocks(20, 1));
}

#[test]
fn what_cannot_be_followed_is_unknown() {
    for (body, old, new) in [
        ("int m = 4; k<<<m, 256>>>(256 * m);", &[1024][..], &[99][..]),
        ("int n = 1024; k<<<blocks_for(n), 256>>>(n);", &[1024], &[99]),
        ("int n = 1024, b = 4; while (n < 500) b = 2; k<<<b, 256>>>(n);", &[1024], &[99]),
        ("int n = 1024, b = 4; size(n, &b); k<<<b, 256>>>(n);", &[1024], &[99]),
        ("int n = 4; k<<<n, 256>>>(n, n);", &[4, 4], &[3, 5]),
        ("int n = 1024; k<<<n / 128, 256>>>(n);", &[1024], &[512]),
    ] {
        let source = format!("int main() {{ {body} }}");
        assert_eq!(follow(&source, [4, 1], old, new), Followed::Unknown, "{body}");
    }
}

#[test]
fn types_have_their_sizes() {
    let source = "void f(int n) { long int bytes = n * sizeof(long int) << 32; k<<<bytes >> 40, 256>>>(n); }";
    assert_eq!(follow(source, [4, 1], &[128], &[320]), blocks(10, 1));
}

#[test]
fn a_clamp_is_followed() {
    for clamp in ["if (b > 6) b = 6;", "if (b > 6) { b = 6; }", "b = std::min(b, 6);"] {
        let source =
            format!("void f(int n) {{ int b = (n + 255) / 256; {clamp} k<<<b, 256>>>(n); }}");
        assert_eq!(follow(&source, [4, 1], &[1024], &[300]), blocks(2, 1), "{clamp}");
        assert_eq!(follow(&source, [4, 1], &[1024], &[9000]), blocks(6, 1), "{clamp}");
    }
}

/// The launch of `k` in `main`, with `blocks` blocks of 256 threads.
fn fitted(body: &str, blocks: u32, args: &[i64], other_sizes: &[i64]) -> FittedLaunch {
    let source = format!("int main(int argc, char** argv) {{ {body} }}");
    let args: Vec<_> = args.iter().copied().map(Some).collect();
    let launches = LaunchFormulas::of(&[source.as_bytes()], 1, "k");
    launches.fitted([blocks, 1, 1, 256, 1, 1, 0], &args, args.len(), other_sizes)
}

fn other(name: Option<&str>, old: i64, new: i64) -> [OtherSize; 1] {
    [OtherSize::new(name.map(str::to_owned), old, new)]
}

#[test]
fn a_size_that_only_the_grid_holds_is_a_variable() {
    let site = fitted("int rows = atoi(argv[1]); k<<<rows, 256>>>(7);", 20, &[7], &[]);
    let [HostVariable { name, value: 20, is_input: true, is_in_block: false, .. }] =
        &site.variables()[..]
    else {
        panic!("{:?}", site.variables());
    };
    assert_eq!(name, "rows");
    assert_eq!(site.follow(&mut [Some(7)], &other(Some("rows"), 20, 33)), blocks(33, 1));
    assert_eq!(site.follow(&mut [Some(7)], &other(Some("lines"), 20, 33)), Followed::Unknown);
}

#[test]
fn a_size_in_a_struct_or_in_memory_is_matched_by_its_value() {
    for body in [
        "int n = atoi(argv[1]); P p = {n}; k<<<(n + 255) / 256, 256>>>(p);",
        "P p; p.n = 1000; k<<<(p.n + 255) / 256, 256>>>(p);",
    ] {
        let site = fitted(body, 4, &[1], &[9, 1000]);
        assert_eq!(site.follow(&mut [Some(2)], &other(None, 1000, 2085)), blocks(9, 1), "{body}");
    }
}

#[test]
fn an_argument_that_the_host_computes_follows_the_others() {
    let body = "int rows = atoi(argv[1]), cols = 64, all = rows * cols; k<<<(all + 255) / 256, 256>>>(all, cols, bits(cols));";
    let site = fitted(body, 4, &[1024, 64, 6], &[]);
    assert_eq!((site.computed_arguments(), site.coupled_arguments()), (vec![0], vec![1, 2]));
    let mut args = [Some(1024), Some(100), Some(6)];
    assert_eq!(site.follow(&mut args, &other(Some("rows"), 16, 3)), blocks(2, 1));
    assert_eq!(args[0], Some(300));
}

#[test]
fn a_grid_that_rounds_down_is_told_from_one_that_fits() {
    let source = "void f(int n) { k<<<n / 256, 256>>>(n); }";
    assert_eq!(follow(source, [4, 1], &[1024], &[768]), blocks(3, 1));
    assert!(matches!(follow(source, [4, 1], &[1024], &[700]), Followed::RoundedDown([2, ..], _)));
}

#[test]
fn a_condition_around_the_launch_is_kept() {
    for body in [
        "if (n % 4 == 0) k<<<n, 256>>>(n);",
        "if (n & 3) { slow(); } else if (a) other(); else { k<<<n, 256>>>(n); }",
        "if (n % 4) return; k<<<n, 256>>>(n);",
        "assert(n % 4 == 0); k<<<n, 256>>>(n);",
    ] {
        let source = format!("void f(int n) {{ {body} }}");
        assert_eq!(follow(&source, [4, 1], &[4], &[8]), blocks(8, 1), "{body}");
        assert_eq!(follow(&source, [4, 1], &[4], &[7]), Followed::Elsewhere, "{body}");
    }
}

#[test]
fn an_appended_argument_follows_too() {
    let source = "void f(int n) { k<<<4, 256>>>(n, n / 2); }";
    let expected = Followed::Launch([4, 1, 1, 256, 1, 1, 0], vec![50]);
    assert_eq!(follow(source, [4, 1], &[8, 4], &[100]), expected);
}

#[test]
fn macros_that_double_take_no_time() {
    let macros: String = (0..60).map(|i| format!("#define M{i} (M{0} + M{0})\n", i + 1)).collect();
    let source = format!("{macros}void f(int n) {{ k<<<M0 * n, 256>>>(n); }}");
    assert_eq!(follow(&source, [4, 1], &[4], &[8]), Followed::Unknown);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 1000, ..ProptestConfig::default() })]

    #[test]
    fn agrees_with_rust(a in 1i64..500, b in 1i64..50, n in 1i64..5000) {
        let size = |n: i64| ((n + a) / b + n % 7 * 2 + (n >> 3) + 1) as u32;
        let source = format!("void f(int n) {{ k<<<(n + {a}) / {b} + n % 7 * 2 + (n >> 3) + 1, 256>>>(n); }}");
        prop_assert_eq!(follow(&source, [size(64), 1], &[64], &[n]), blocks(size(n), 1));
    }

    #[test]
    fn unchanged_arguments_never_give_another_geometry(
        words in prop::collection::vec(prop::sample::select(
            "n f g 4 ( ) { } , ; = . x dim3 int if else & :: < > ? : / \n#define\tg\t \n".split(' ').collect::<Vec<_>>()), 0..24),
        cut: prop::sample::Index,
    ) {
        let (before, inside) = words.split_at(cut.index(words.len() + 1));
        let source = format!("void f(int n) {{ {}; k<<<{}, 256>>>(n); }}", before.join(" "), inside.join(" "));
        let followed = follow(&source, [4, 1], &[4], &[4]);
        prop_assert!(followed == blocks(4, 1) || followed == Followed::Unknown, "{followed:?}");
    }
}
