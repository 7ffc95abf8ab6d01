(func $act (drop (call $give (i32.const 999) (i32.const 0) (i32.const 0) (i32.const 0))))
