// Unoptimised, these grow by functions that the library shares with the program.
fn main() {
    let (mut numbers, mut text) = (vec![1u32], String::new());
    for n in 0..9 {
        numbers.push(n);
        text.push_str("abc");
        println!("{} {}", numbers.capacity(), text.capacity());
    }
    println!("{numbers:?} {text} {} {:?}", Box::new(3), std::hint::black_box("x"));
}
