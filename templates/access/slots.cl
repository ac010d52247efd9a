// The parameters of an operand in tiles. A dollar sign stands for its name.
#constants $_SLOTS // Each is a buffer or an image, and the number of the tile that it holds.
#uses $_pointer    // The type of either.
#define $_PARAMS \
#for slot < $_SLOTS
    $_pointer $_data${slot}, const int $_tile${slot}, \
#endfor
    const long $_start
#define $_PASS \
#for slot < $_SLOTS
    $_data${slot}, $_tile${slot}, \
#endfor
    $_start
#define $_ARGS $_PARAMS
