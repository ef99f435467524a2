version: 1
description: A plant under an observer and state feedback.
rate: 500 Hz
params: {A: , B: , C: , G: , K: , x0: , A_observer: , B_observer: }
blocks:
  wave:     {type: sine, frequency: 1}
  wanted:   {type: gain, in: wave, k: $G}
  feedback: {type: gain, in: observer.x, k: $K}
  u:        {type: sum, in: [wanted, feedback], signs: "+-"}
  plant:    {type: state_space, in: u, A: $A, B: $B, C: $C, x0: $x0}
  seen:     {type: mux, in: [u, plant]}
  observer: {type: state_space, in: seen, A: $A_observer, B: $B_observer}
log: [plant.x]
