factorloom_plugin(brute_force PRIVATE factorloom::elimination)
