<!-- For Jazzy and later. Plans once a second, drives with crossnav, and recovers when that can help. -->
<root BTCPP_format="4" main_tree_to_execute="CrossnavToPose">
  <BehaviorTree ID="CrossnavToPose">
    <RecoveryNode name="DriveOrRecover" number_of_retries="6">
      <PipelineSequence name="PlanAndDrive">
        <RateController hz="1.0">
          <ComputePathToPose goal="{goal}" path="{path}" planner_id="GridBased" error_code_id="{compute_path_error_code}"/>
        </RateController>
        <FollowPath server_name="crossnav/follow_path" server_timeout="1000" path="{path}" error_code_id="{follow_path_error_code}"/>
      </PipelineSequence>
      <Sequence name="Recover">
        <Fallback name="CanRecoveryHelp">
          <WouldAControllerRecoveryHelp error_code="{follow_path_error_code}"/>
          <WouldAPlannerRecoveryHelp error_code="{compute_path_error_code}"/>
        </Fallback>
        <ReactiveFallback name="UnlessTheGoalChanges">
          <GoalUpdated/>
          <RoundRobin name="MildestFirst">
            <ClearEntireCostmap name="ForgetObstacles" service_name="global_costmap/clear_entirely_global_costmap"/>
            <Wait wait_duration="3.0"/>
            <BackUp backup_dist="0.25" backup_speed="0.1"/>
            <Spin spin_dist="1.57"/>
          </RoundRobin>
        </ReactiveFallback>
      </Sequence>
    </RecoveryNode>
  </BehaviorTree>
</root>
