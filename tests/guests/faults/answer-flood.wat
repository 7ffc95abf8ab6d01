(func $act
  (loop $again
    (drop (call $give (global.get $operation) (i32.const 0) (i32.const 0) (i32.const 0)))
    (br $again)))
