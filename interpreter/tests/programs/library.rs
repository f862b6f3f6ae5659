// Formatting, and the collections that small programs use.
#![allow(dead_code)]
use std::collections::{BTreeMap, VecDeque};
use std::fmt;
#[derive(Debug, Clone, Copy)]
struct P {
    x: i32,
    y: f64,
}
#[derive(Debug)]
enum E {
    A,
    B(u8),
    C(i8, char),
    D { n: usize },
}
#[derive(Debug)]
struct Six {
    a: u8,
    b: u8,
    c: u8,
    d: u8,
    e: u8,
    f: u8,
}
struct N(u32);
impl fmt::Display for N {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("<")?;
        write!(f, "{:04}>", self.0)
    }
}
fn main() {
    let n = std::hint::black_box(-42i32);
    println!("plain");
    println!(
        "{} {:5} {:<5}| {:^7} {:+} {:05} {:#x} {:#010b} {:X} {:o}",
        n, n, n, n, 7u8, n, n, 5u8, 255u64, 8i16
    );
    println!(
        "{:?} {:x?} {} {} {:?} {:?} {:>w$.p$}",
        n,
        200u8,
        true,
        'é',
        'a',
        "a\n\"b'",
        "hello",
        w = 7,
        p = 3
    );
    println!(
        "{} {:?} {:.2} {:8.3} {:e} {} {} {:?}",
        1.0f64,
        1.0f32,
        2.675f64,
        -0.5f32,
        1234.5f64,
        f64::NAN,
        1e21f64,
        1e21f64
    );
    println!("{:?} {:?} {:?}", (1u32, false), Some(3i64), [1u16, 2, 3]);
    println!("{:?} {:?}", P { x: 1, y: 2.5 }, [E::A, E::B(1), E::C(-1, 'x'), E::D { n: 4 }]);
    println!(
        "{:#?} {:?} {:?} {:?}",
        vec![P { x: 1, y: 2.5 }],
        Six { a: 1, b: 2, c: 3, d: 4, e: 5, f: 6 },
        (),
        (1,)
    );
    let mut v = Vec::new();
    for i in 0..20u64 {
        v.push(i * i);
    }
    let mut s = String::new();
    for c in "abc".chars() {
        s.push(c);
    }
    s += &format!("{}-{}", v[19], N(7));
    s.push_str(&12345u32.to_string());
    s.push_str(&(-5i64).to_string());
    s.push_str(&1.5.to_string());
    let b: Box<dyn Fn(u64) -> u64> = Box::new(move |x| x + 1);
    let t = s.clone();
    println!("{s} {:?} {} {} {}", t, b(v.iter().sum()), u128::MAX, s.chars().count());
    let mut w: Vec<i32> = (0..30).map(|x| x * 7 % 11).collect();
    w.sort();
    w.dedup();
    let r = std::rc::Rc::new(std::cell::RefCell::new(w));
    r.borrow_mut().push(3);
    println!("{:?} {:?}", r.borrow(), std::str::from_utf8(b"ab").unwrap());
    let (map, mut queue) = (BTreeMap::from([(2, "b"), (1, "a")]), VecDeque::new());
    queue.push_back(7u8);
    println!("{map:#?} {queue:?} {:?}", "more than sixteen bytes,or so".split_once(','));
    println!("{}", std::sync::Mutex::new(4).lock().unwrap());
    eprintln!("{}", v.len());
    assert_eq!(v.len(), 20);
    std::process::exit(3);
}
