(* An exception that passes four frames, and one that is caught in the middle of a recursion. *)
exception Bottom

let[@inline never] rec dive depth = if depth = 0 then raise Bottom else 1 + dive (depth - 1)
let[@inline never] recover value = Sys.opaque_identity value + 1

let[@inline never] rec climb depth =
  if depth = 0 then raise Bottom
  else if depth = 2 then 1 + (try climb 1 with Bottom -> 1 + recover 0)
  else 1 + climb (depth - 1)

let[@inline never] attempt () =
  let first = try dive 3 with Bottom -> 1 + recover 0 in
  first + climb 3

let () = Printf.printf "total %d\n" (attempt ())
