(func $act (drop (call $give (global.get $operation) (i32.const 3) (i32.const 0) (i32.const 0))))
