//! toolgate
fn main(){}
